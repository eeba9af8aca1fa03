"""A php-fpm of the test's own, and as much FastCGI as a request needs."""

import contextlib
import glob
import socket
import struct

from harness.live import started, wait_until

BEGIN, PARAMETERS, STDIN, STDOUT, RESPONDER = 1, 4, 5, 6, 1


def fastcgi_record(kind, content=b""):
    return struct.pack(">BBHHxx", 1, kind, 1, len(content)) + content


def request(path, script):
    """The body of the response."""
    variables = {"SCRIPT_FILENAME": str(script), "REQUEST_METHOD": "GET"}
    pairs = b"".join(struct.pack(">II", len(name) | 1 << 31, len(value.encode()) | 1 << 31)
                     + (name + value).encode() for name, value in variables.items())
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(path))
        connection.sendall(fastcgi_record(BEGIN, struct.pack(">H6x", RESPONDER))
                           + fastcgi_record(PARAMETERS, pairs) + fastcgi_record(PARAMETERS)
                           + fastcgi_record(STDIN))
        reply, output = connection.makefile("rb"), b""
        while header := reply.read(8):
            kind, size, padding = struct.unpack(">xBxxHBx", header)
            content = reply.read(size + padding)[:size]
            output += content if kind == STDOUT else b""
    return output.partition(b"\r\n\r\n")[2].decode()


@contextlib.contextmanager
def serving_fpm(folder, *options, launcher=()):
    """Gives the process, and a function that runs a script. Its two workers are often replaced."""
    path = folder / "fpm.socket"
    (folder / "fpm.conf").write_text(
        f"[global]\nerror_log={folder}/fpm.log\npid={folder}/fpm.pid\n[www]\nlisten={path}\n"
        "pm=static\npm.max_children=2\npm.max_requests=100\n")
    with started(*launcher, max(glob.glob("/usr/sbin/php-fpm*")), "-n", "-F", "-R", "-y",
                 folder / "fpm.conf", *options, cwd=folder) as process:
        wait_until(lambda: path.exists() and (folder / "fpm.pid").exists())
        try:
            yield process, lambda script: request(path, script)
        finally:
            process.terminate()
            process.wait()
