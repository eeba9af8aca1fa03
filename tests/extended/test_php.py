"""PHP's frames, read from its memory: with and without OPcache and its JIT, and in php-fpm."""

import contextlib
from collections import Counter
from pathlib import Path

import pytest

from harness import JITLENS, PROGRAMS, assert_share, folded, jitlens, record
from harness.known_calls import assert_right, record_known
from harness.known_php import MODES, KnownPhp, php_command
from harness.known_python import read_stacks
from harness.live import WHOLE_STACK_SAMPLERS, ordinary_user, recording
from harness.php_fpm import serving_fpm

PAGE = """<?php
class Page{n} {{ function show{n}() {{
    for ($i = $x = 0; $i < 200000; $i++) $x = ($x * 31 + $i) % 65521;
    return $x;
}} }}
(new Page{n})->show{n}();
echo {n};
"""


def script_frames(frames):
    return [frame for frame in frames if frame.tier in ("interpreted", "optimised")]


@pytest.mark.parametrize("version, mode, is_attached, is_root", [
    ("system", "plain", False, True), ("system", "tracing", True, True),
    ("system", "function", False, False), ("system", "opcache", True, False),
    ("php85", "tracing", False, True)])
def test_known_stacks(version, mode, is_attached, is_root):
    with ordinary_user() as (folder, _):
        program = KnownPhp(folder)
        command = [*php_command(version, mode, folder), program.path, 1.2]
        assert_right(record_known(program, command, is_attached, is_root))


@pytest.mark.parametrize("mode, tier", [("plain", "interpreted"), ("tracing", "optimised")])
def test_time_falls_on_the_right_lines(tmp_path, mode, tier):
    profile = record(tmp_path, *php_command("system", mode, tmp_path), PROGRAMS / "php_lines.php")
    lines = Counter()
    for frames, count in read_stacks(profile):
        lines.update({(frame.line, frame.tier): count for frame in frames
                      if frame.function == "work"})
    assert lines[4, tier] + lines[5, tier] > 0.95 * lines.total() > 300, lines
    assert 0.65 < lines[5, tier] / lines.total() < 0.85, lines


@pytest.mark.parametrize("sampler", WHOLE_STACK_SAMPLERS)
def test_php_parser_on_its_own_source(tmp_path, sampler):
    sources = sorted(Path("/usr/share/php/PhpParser").rglob("*.php"))
    profile = record(tmp_path, "php", "/usr/bin/php-parse", "-p", "-N", *sources,
                     options=["--sampler", sampler])
    parser = "PhpParser\\ParserAbstract::"
    assert_share(folded(profile), lambda s: s.is_whole and s.holds(
        "php_execute_script", "{main}", parser + "parse", parser + "doParse"), 0.98,
        among=lambda s: s.holds("PhpParser\\Lexer::getNextToken"), fewest=10)


@pytest.mark.parametrize("mode, is_attached", [("plain", False), ("tracing", True)])
def test_fpm_tells_apart_the_scripts_of_its_requests(tmp_path, mode, is_attached):
    """Without OPcache each request's functions take the addresses of the last one's."""
    for number in range(5):
        (tmp_path / f"page{number}.php").write_text(PAGE.format(n=number))
    profile = tmp_path / "profile.jitlens"
    options = ["-dzend_extension=opcache", *MODES[mode]] if MODES[mode] else []
    launcher = [] if is_attached else [JITLENS, "record", "-o", profile, "--"]
    with serving_fpm(tmp_path, *options, launcher=launcher) as (server, request), (
            recording(profile, "-p", server.pid) if is_attached else contextlib.nullcontext()):
        for number in list(range(5)) * 60:
            assert request(tmp_path / f"page{number}.php") == str(number)
    verdicts = Counter()
    for frames, count in read_stacks(profile):
        stack = [(frame.function, Path(frame.file).name, frame.line)
                 for frame in script_frames(frames)]
        if any(frame.function.startswith("[gap") for frame in frames):
            verdicts["marked"] += count
        elif len(stack) > 1:
            number = stack[0][1][4]
            assert stack[0] == ("{main}", f"page{number}.php", 6)
            assert [frame[:2] for frame in stack[1:]] == [
                (f"Page{number}::show{number}", f"page{number}.php")]
            verdicts[number] += count
    assert len(verdicts.keys() - {"marked"}) == 5
    assert verdicts["marked"] <= 0.02 * verdicts.total() and verdicts.total() > 100, verdicts


def test_php_gets_no_switch_and_no_advice(tmp_path):
    code = "echo getenv('PHP_INI_SCAN_DIR'); for ($i = 0; $i < 2e7; $i++);"
    result = jitlens("record", "--", "php", "-n", "-r", code, cwd=tmp_path)
    assert result.stdout == "" and "PHP" not in result.stderr and "{main}" in result.stderr


def test_a_stack_too_deep_to_copy_has_a_gap_of_many_frames(tmp_path):
    code = """function deep($n) { if ($n) deep($n - 1); else for ($i = 0; $i < 3e7; $i++); }
              deep(20000);"""
    stacks = folded(record(tmp_path, "php", "-n", "-r", code, options=("-F", 199)))
    assert_share(stacks, lambda s: s.holds("[gap: PHP frames]", "deep"), 0.95,
                 among=lambda s: s.holds("deep") and not s.holds("{main}"), fewest=3)
