"""Amounts go only on the text that ran, whatever has become of a source file since."""

import os
import shutil
import sqlite3
import zlib
from contextlib import closing

import pytest

from harness import jitlens, record, run
from harness.live import let_run, recording, started
from harness.profiles import START, Code, Frame, Profile, write_source

SCRIPT = """\
import sys, time
def spin(seconds):
    while time.process_time() < seconds: sum(range(1000))  # the hot line
print("ready", flush=True)
spin(float(sys.argv[1]))
"""
PROGRAM = """\
#include <time.h>
int main(void) {
    for (volatile int n = 0; n % 99999 || clock() < CLOCKS_PER_SEC / 5;) n++; // the hot line
}
"""
PYTHON = "/usr/bin/python3"
MOVED = "# a new line\n" * 2


def verdict(profile, *options, function="spin"):
    """What annotate does with the source, which it must count by line in any case."""
    text = jitlens("annotate", profile, "--function", function, *options).stdout
    hot = next(line for line in text.splitlines() if "%" in line and "3" in line.split()[2:4])
    if "the hot line" in hot:
        return "shown"
    assert "the hot line" not in text and hot.split()[-1] == "3", text
    return "changed" if "has changed" in text else "too new" if "--trust-sources" in text else text


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("script")
    (folder / "app.py").write_text(SCRIPT)
    return record(folder, PYTHON, "app.py", 0.3)


@pytest.fixture
def script(recorded):
    """Written anew, as by a checkout."""
    path = recorded.parent / "app.py"
    path.write_text(SCRIPT)
    return path


@pytest.mark.parametrize("text", [SCRIPT, "\ufeff" + SCRIPT.replace("\n", "\r\n"), SCRIPT.strip(),
                                  SCRIPT + "more()\n"], ids=["same", "windows", "bare", "longer"])
def test_the_same_lines_show_however_new_the_file_is(recorded, script, text):
    script.write_bytes(text.encode())
    assert verdict(recorded) == "shown"


@pytest.mark.parametrize("text", [MOVED + SCRIPT, SCRIPT.replace("1000", "2000"), SCRIPT[:-5]],
                         ids=["moved", "same size", "shorter"])
def test_other_text_is_refused_however_old_the_file_is(recorded, script, text):
    write_source(script, text)
    assert verdict(recorded) == verdict(recorded, "--trust-sources") == "changed"
    result = jitlens("export", recorded, "-f", "firefox", "--source-dir", script.parent,
                     "--function", "spin")
    assert "the hot line" not in result.stdout and "leaving out" in result.stderr


def test_the_text_that_ran_is_found_among_namesakes(recorded, script, tmp_path):
    script.write_text(MOVED + SCRIPT)
    for name, text in ("other", MOVED * 2 + SCRIPT), ("release", SCRIPT):
        (tmp_path / name).mkdir()
        (tmp_path / name / "app.py").write_text(text)
    assert verdict(recorded, "--source-dir", tmp_path / "other",
                   "--source-dir", tmp_path / "release") == "shown"


def test_the_profile_holds_the_documented_checksum(recorded):
    with closing(sqlite3.connect(recorded)) as database:
        rows = database.execute("SELECT size, crc32 FROM source_stamps JOIN files"
                                " ON files.id = file_id WHERE path LIKE '%app.py'").fetchall()
    assert rows == [(len(SCRIPT) - 1, zlib.crc32(SCRIPT[:-1].encode()))]


def test_a_profile_without_stamps_goes_by_the_time(recorded, script, tmp_path):
    older = shutil.copy(recorded, tmp_path)
    with closing(sqlite3.connect(older)) as database:
        database.execute("DROP TABLE source_stamps")
    assert jitlens("report", older).stderr == ""
    assert (verdict(older), verdict(older, "--trust-sources")) == ("too new", "shown")
    os.utime(script, (START, START))
    assert verdict(older) == "shown"


def test_a_file_that_lacks_a_sampled_line_is_refused(tmp_path):
    source = write_source(tmp_path / "a.js", "the hot line\n")
    made = Profile().add([Frame(Code("spin", "optimised", str(source), 1), 0, 3)], 9)
    assert verdict(made.save(tmp_path / "p")) == "changed"


def test_a_script_that_was_edited_while_its_process_ran(tmp_path):
    script, profile = tmp_path / "app.py", tmp_path / "p.jitlens"
    script.write_text(SCRIPT)
    with started(PYTHON, script, 600) as target:
        target.stdout.readline()
        let_run(target.pid, 100)
        script.write_text(MOVED + SCRIPT)
        with recording(profile, "-p", target.pid):
            let_run(target.pid, 200)
    assert verdict(profile) == "too new"


def test_a_native_source_that_was_edited_after_the_build(tmp_path):
    source = tmp_path / "app.c"
    source.write_text(PROGRAM)
    run("gcc", "-g", source, "-o", tmp_path / "app")
    profile = record(tmp_path, "./app")
    source.touch()
    assert verdict(profile, function="main") == "shown"
    source.write_text("\n" + PROGRAM)
    assert verdict(profile, function="main") == "changed"
    os.utime(tmp_path / "app", (START, START))
    os.utime(source, (START + 1,) * 2)
    assert verdict(record(tmp_path, "./app"), function="main") == "too new"
