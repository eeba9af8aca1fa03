"""Running `jitlens view`, and asking it for things."""

import http.client
import os
import re
import signal
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass
from urllib.parse import unquote

from harness import JITLENS

# Without these, nothing makes jitlens start a browser or name another site.
_DESKTOP = {"BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "PROFILER_URL", "SSH_CONNECTION"}


@dataclass
class Server:
    url: str  # as printed
    port: int
    secret: str
    pid: int

    def ask(self, path, method="GET", body=None, **headers):
        """A path with no leading slash is under the secret. The response gets a `body`."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            whole = path if path.startswith("/") else f"/{self.secret}/{path}"
            connection.request(method, whole, body, headers)
            response = connection.getresponse()
            response.body = response.read()
            return response


@contextmanager
def serving(profile, *options, cwd=None, **settings):
    """Serves a profile for the length of a block, and checks that Ctrl-C then ends it cleanly."""
    environment = {name: value for name, value in os.environ.items() if name not in _DESKTOP}
    command = [JITLENS, "view", profile, *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=cwd or profile.parent,
                          env={**environment, **settings}) as process:
        try:
            url = process.stdout.readline().strip()
            port, secret = re.search(r"//127\.0\.0\.1:(\d+)/(\w+)", unquote(url)).groups()
            yield Server(url, int(port), secret, process.pid)
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
