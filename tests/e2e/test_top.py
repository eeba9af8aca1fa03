"""jitlens top, in a real terminal and in a pipe."""

import os
import re
import signal

import pytest

from harness import JITLENS, jitlens
from harness.live import ordinary_user, started, status_of, wait_until
from harness.stuck import LANGUAGES, build, stuck
from harness.tmux import PROMPT, terminal

TOP = ["top", "-i", 0.1]


@pytest.fixture(scope="module")
def user():
    with ordinary_user() as (folder, as_user):
        yield [*as_user, folder / "jitlens"], as_user, build(folder)


@pytest.fixture
def native(user):
    with stuck(*user[2]["native"]) as process:
        yield process


def first_row(name):
    return rf"FUNCTION\n.*s  (\S+\.)?{name} "


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_busy_function_leads_for_root_and_for_an_ordinary_user(user, language, tmp_path):
    users_jitlens, as_user, commands = user
    with stuck(*as_user, *commands[language]) as process, terminal(tmp_path) as window:
        for command in ([JITLENS], users_jitlens):
            window.enter(*command, *TOP, "-p", process.pid)
            screen = window.await_text(first_row("spin") + r"(.*\n)*q quit")
            assert ("All" if language == "native" else "Guest") + " functions" in screen
            window.press("w")
            window.await_text(r"s  (lock|condition) +(\S+\.)?take_both  [Ss]tuck\.\w+:\d+")
            window.press("q")
            window.await_text(rf"^{PROMPT}\s*\Z")


def test_keys_sort_and_choose_a_thread(native, tmp_path):
    with terminal(tmp_path) as window:
        window.enter(JITLENS, *TOP, "-p", native.pid)
        window.await_text(r"SELF%\*.*" + first_row("spin"))
        window.press("4")
        totals = re.findall(r"s +([\d.]+)s  \S", window.await_text(r"TOTAL\*(.*\n)*q quit"))
        assert len(totals) >= 4 and totals == sorted(totals, key=float, reverse=True)
        window.press("t")
        screen = window.await_text(r"(lock +\d+  (left|right) (.*\n)+.*){2}")
        assert re.search(r"^>.* all threads", screen, re.MULTILINE)
        window.press("3", "Down")
        window.await_text(r"^>.*running +\d+  busy")
        window.press("Enter")
        window.await_text(r'in thread \d+ "busy"\n.*' + first_row("spin"))
        window.press("t", "End", "Enter")
        window.await_text("Nothing has run")
        window.press("a")
        window.await_text(r"in all threads\n.*" + first_row("spin"))


def test_it_follows_the_size_and_names_stay_text(native, tmp_path):
    with terminal(tmp_path) as window:
        title = window.ask("#{pane_title}")
        window.enter(JITLENS, *TOP, "--show", "threads", "-p", native.pid)
        window.await_text("\ufffd\\[2J\ufffd\\]0;x\ufffd")
        assert window.ask("#{pane_title}") == title
        for width, height in [(30, 8), (1, 1), (120, 40)]:
            window.resize(width, height)
            window.await_text(rf"\A(.*\n){{{height - 1}}}q quit.*\n\Z" if height > 1 else r"\A.\n")


ENDINGS = {
    "q": lambda window, target: window.press("q"),
    "Ctrl-C": lambda window, target: window.press("C-c"),
    "Ctrl-Z": lambda window, target: window.press("C-z"),
    "SIGTERM": lambda window, target: os.kill(window.job(), signal.SIGTERM),
    "SIGKILL": lambda window, target: os.kill(window.job(), signal.SIGKILL),
    "the target ends": lambda window, target: target.stdin.close(),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_terminal_is_given_back(native, tmp_path, ending):
    with terminal(tmp_path) as window:
        before = window.state()
        window.enter(JITLENS, *TOP, "-p", native.pid)
        window.await_text(first_row("spin"))
        assert window.state() != before
        ENDINGS[ending](window, native)
        wait_until(lambda: window.state() == before)
        if ending == "Ctrl-Z":
            window.enter("fg")
            window.await_text("^q quit")
            window.press("q")
            wait_until(lambda: window.state() == before)


def test_a_commands_output_waits_until_the_end(tmp_path):
    script = "printf '\\033]0;x\\7%s\\n' early; while [ ! -e stop ]; do :; done; echo late; exit 3"
    with terminal(tmp_path) as window:
        title = window.ask("#{pane_title}")
        window.enter(JITLENS, *TOP, "--", "dash", "-c", script)
        window.await_text("^\ufffd\\]0;x\ufffdearly\nq quit")
        assert window.ask("#{pane_title}") == title
        (tmp_path / "stop").touch()
        window.await_text(rf"^early\nlate\njitlens top(.*\n)*{PROMPT}")
        window.enter("eval", "echo status $?")
        window.await_text("^status 3")


def test_quitting_ends_a_command(tmp_path):
    with terminal(tmp_path) as window:
        window.enter(JITLENS, *TOP, "--", "dash", "-c", "echo pid $$; exec sleep 999")
        pid = re.search(r"^pid (\d+)", window.await_text(r"^pid \d+"), re.MULTILINE)[1]
        window.press("q")
        window.await_text(rf"^{PROMPT}\s*\Z")
        assert not os.path.exists(f"/proc/{pid}")


def test_a_pipe_gets_plain_tables_and_its_closing_ends_top(native):
    with started(JITLENS, *TOP, "-p", native.pid) as top:
        for line in top.stdout:
            assert "\x1b" not in line
            if re.search(r"s  spin  stuck\.c:\d+", line):
                break
        top.stdout.close()
        top.wait(timeout=60)
    assert status_of(native.pid, "TracerPid") == "0"


def test_the_last_table_has_the_shares_of_the_whole_run():
    script = "import time\ndef burn(goal):\n while time.process_time() < goal: sum(range(9999))\n" \
             "def first(): burn(0.45)\ndef second(): burn(0.6)\nfirst(); second()"
    last = jitlens(*TOP, "-F", 999, "--", "/usr/bin/python3", "-c", script).stdout.split("top:")[-1]
    totals = {name: float(share) for share, name in re.findall(r"([\d.]+)% .*s  (first|second)",
                                                               re.sub(r"(?m)^ *\S+%", "", last))}
    assert totals["first"] > totals["second"] > 5


def test_an_anonymous_function_has_its_place_once(tmp_path):
    script = tmp_path / "app.js"
    script.write_text("\n(() => { while (process.cpuUsage().user < 6e5); })();")
    assert "s  (anonymous) app.js:2\n" in jitlens(*TOP, "--", "node", script).stdout


@pytest.mark.parametrize("words, status, message", [
    ([], 2, "give one of -- COMMAND and -p PID"),
    (["--show", "lines", "true"], 2, "--show takes"),
    (["-p", 2**31 - 1], 1, "there is no process"),
    (["no-such-command"], 127, "command not found"),
])
def test_a_bad_request_is_explained(words, status, message):
    assert message in jitlens("top", *words, status=status).stderr
