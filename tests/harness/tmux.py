"""A real terminal: a tmux server of the test's own, with a shell in its one window."""

import contextlib
import os
import re
import shlex
import time

from harness import run

PROMPT = "shell>"


class Terminal:
    def __init__(self, folder):
        self.socket = folder / "tmux"

    def tmux(self, *words):
        return run("tmux", "-u", "-S", self.socket, "-f", "/dev/null", *words).stdout

    def ask(self, variables):
        return self.tmux("display-message", "-p", variables).strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def enter(self, *words):
        self.tmux("send-keys", "-l", shlex.join(map(str, words)) + "\n")

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def await_text(self, pattern, seconds=60):
        """Gives the screen once it matches."""
        deadline = time.monotonic() + seconds
        while not re.search(pattern, screen := self.tmux("capture-pane", "-p"), re.MULTILINE):
            assert time.monotonic() < deadline, f"never saw {pattern}:\n{screen}"
            time.sleep(0.02)
        return screen

    def state(self):
        """All that a full-screen program changes."""
        return (self.ask("#{alternate_on} #{cursor_flag} #{wrap_flag} #{pane_title}"),
                run("stty", "-g", "-F", self.ask("#{pane_tty}")).stdout)

    def job(self):
        """The pid of what the shell runs."""
        shell = self.ask("#{pane_pid}")
        with open(f"/proc/{shell}/stat") as stat:
            return int(stat.read().rsplit(")", 1)[1].split()[5])


@contextlib.contextmanager
def terminal(folder, width=100, height=30):
    """Its shell is dash, which mends no terminal that a program has left in disorder."""
    window = Terminal(folder)
    window.tmux("new-session", "-d", "-x", width, "-y", height, "-c", folder,
                "env", f"PS1={PROMPT} ", f"PATH={os.environ['PATH']}", "dash", "-i")
    try:
        window.await_text(PROMPT)
        yield window
    finally:
        window.tmux("kill-server")
