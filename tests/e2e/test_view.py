"""The server behind `jitlens view`, and the page as a file. tests/extended has the browser."""

import base64
import json
import re
import socket
import time
import zlib
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from harness import jitlens
from harness.profiles import Code, Frame, Profile, hostile_profile, write_source
from harness.serving import serving

SOURCE = "function hot() {\n  return '</script>';\n}\n"
# Never contacted: it only appears in headers sent to our own server.
PROFILER = "http://profiler.invalid:4242"
ROWS = 60  # more than these profiles have strings or codes


@pytest.fixture
def profile(tmp_path):
    """As if from someone else: beside its source it names files that must not be shown."""
    project = tmp_path / "project"
    (project / ".hidden").mkdir(parents=True)
    write_source(project / "app.js", SOURCE)
    forbidden = [tmp_path / "outside.js", project / ".hidden" / "key.js", project / "notes.txt"]
    for path in [*forbidden, project / "unnamed.js"]:
        write_source(path, "private words")
    (project / "link.js").symlink_to(forbidden[0])
    made = Profile()
    hot = Code("hot", "optimised", f"{project}/app.js", 1, instructions=b"\x90\xeb\xfd\xc3")
    made.add(["main", Frame(hot, 1, 2)], 5)
    for path in [*forbidden, project / "link.js", f"{project}/../outside.js"]:
        made.add([Frame(Code("lure", "baseline", str(path), 1), 0, 1)])
    made.note(f"{project}/unnamed.js")
    return made.save(project / "profile.jitlens")


def blocks(page):
    """What a page carries, unpacked."""
    found = re.findall(r'<script type="application/octet-stream" id="(\w+)">(.*?)</script>', page)
    return {name: zlib.decompress(base64.b64decode(text, validate=True)) for name, text in found}


def answers(server, kind):
    return [json.loads(server.ask(f"{kind}/{row}").body) for row in [*range(ROWS), 999_999_999]]


def test_serves_the_page_under_its_secret_only(profile):
    with serving(profile) as server, serving(profile) as other:
        assert server.url == f"http://127.0.0.1:{server.port}/{server.secret}/"
        assert len(server.secret) >= 26 and server.secret != other.secret
        page = server.ask("")
        assert page.status == 200 and b"hot\n" in blocks(page.body.decode())["profile"]
        assert page.getheader("Referrer-Policy") == "no-referrer"
        assert page.getheader("Access-Control-Allow-Origin") is None
        assert server.ask(f"/{server.secret}").getheader("Location") == f"/{server.secret}/"
        for path in ["/", f"/{other.secret}/", f"/{server.secret[:-1]}/", f"/{server.secret}x/",
                     "/source/1", "app.js", "../app.js", "%2e%2e/outside.js", "source/app.js",
                     f"source/{profile.parent}/app.js", "source/", "source/-1", "code/1x",
                     "source/4294967297", "profile.json"]:
            refusal = server.ask(path)
            assert refusal.status == 404, path
            assert server.secret not in f"{refusal.body}{refusal.getheaders()}"


def test_listens_on_loopback_only(profile):
    with serving(profile) as server:
        own = {link.readlink().name for link in Path(f"/proc/{server.pid}/fd").iterdir()}
        tables = Path("/proc/net").glob("tcp*")
        sockets = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
        assert {fields[1] for fields in sockets if f"socket:[{fields[9]}]" in own} == {
            f"0100007F:{server.port:04X}"}


def test_checks_host_origin_and_method(profile):
    with serving(profile) as server:
        for host in ["localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:8080"]:
            assert server.ask("", Host=host).status == 200, host
        for host in ["", "site.invalid", "localhost.invalid", "127.0.0.1.invalid:80",
                     "localhost:80@site.invalid"]:
            assert server.ask("", Host=host).status == 403, host
        with socket.create_connection(("127.0.0.1", server.port)) as hostless:
            hostless.sendall(f"GET /{server.secret}/ HTTP/1.0\r\n\r\n".encode())
            assert b" 403 " in hostless.recv(100)
        for origin in [PROFILER, "null"]:
            assert server.ask("", Origin=origin).status == 403
        assert [server.ask("", method).status for method in ["HEAD", "PUT", "OPTIONS", "POST"]] == [
            200, 405, 405, 404]


def test_serves_source_from_allowed_folders_only(profile, tmp_path):
    def texts(*options, cwd=None):
        with serving(profile, *options, cwd=cwd) as server:
            return [answer["text"] for answer in answers(server, "source") if "text" in answer]

    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    assert texts() == [SOURCE]
    assert texts(cwd=elsewhere) == []
    # In a folder that the user names, any extension may be a JIT's own language.
    write_source(profile.parent / "notes.txt", "notes")
    assert texts("--source-dir", profile.parent, cwd=elsewhere) == [SOURCE, "notes"]


def test_serves_disassembly(profile):
    with serving(profile) as server:
        [code] = [answer for answer in answers(server, "code") if "reason" not in answer]
    assert [(offset, text.split()[0], *jump) for offset, text, *jump in code["instructions"]] == [
        (0, "nop"), (1, "jmp", 0), (3, "ret")]


def test_a_stalled_client_holds_up_nobody(profile):
    with serving(profile) as server, socket.create_connection(("127.0.0.1", server.port)) as slow:
        slow.sendall(f"POST /{server.secret}/ HTTP/1.1\r\nHost: localhost\r\n"
                     "Content-Length: 9\r\n\r\nhalf".encode())
        assert server.ask("").status == 200


def test_the_browser_gets_a_ticket_that_works_once(profile, tmp_path):
    """A command line can be read by every user, so it must not hold the secret."""
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$@" >{opened}.part && mv {opened}.part {opened}\n')
    browser.chmod(0o755)
    with serving(profile, BROWSER=str(browser)) as server:
        deadline = time.monotonic() + 60
        while not opened.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        ticket = urlsplit(opened.read_text().strip())
        assert ticket.port == server.port and server.secret not in ticket.path
        assert server.ask(ticket.path).getheader("Location") == server.url
        assert server.ask(ticket.path).status == 404


def test_says_why_it_cannot_serve(profile):
    with serving(profile) as server:
        busy = jitlens("view", profile, "--no-open", "--port", server.port, status=1)
        assert f"127.0.0.1:{server.port}: Address already in use" in busy.stderr
    assert "missing" in jitlens("view", profile.parent / "missing", status=1).stderr
    assert "--port" in jitlens("view", profile, "--port", "65536", status=2).stderr


def test_firefox_address_names_the_hosted_profiler(profile):
    with serving(profile, "--firefox") as server:
        address = urlsplit(server.url)
    base = f"http://127.0.0.1:{server.port}/{server.secret}"
    assert address[:2] == ("https", "profiler.firefox.com")
    assert [unquote(part) for part in address.path.split("/")] == [
        "", "from-url", f"{base}/profile.json", ""]
    assert parse_qs(address.query) == {"symbolServer": [base]}


def test_firefox_alone_may_read_across_origins(profile):
    with serving(profile, "--firefox", PROFILER_URL=f"{PROFILER}/") as server:
        assert server.url.startswith(f"{PROFILER}/from-url/")
        served = server.ask("profile.json", Origin=PROFILER)
        assert served.getheader("Access-Control-Allow-Origin") == PROFILER
        assert served.body.decode() == jitlens("export", profile, "--format", "firefox").stdout
        preflight = server.ask("asm/v1", "OPTIONS", Origin=PROFILER)
        assert preflight.status == 204
        assert "POST" in preflight.getheader("Access-Control-Allow-Methods")
        for refusal in [server.ask("profile.json", Origin=f"{PROFILER}0"),
                        server.ask("asm/v1", "OPTIONS", Origin="null"),
                        server.ask("/profile.json", Origin=PROFILER)]:
            assert refusal.status in (403, 404)
            assert refusal.getheader("Access-Control-Allow-Origin") is None


def test_firefox_source_and_assembly(profile, tmp_path):
    with serving(profile, "--firefox", PROFILER_URL=PROFILER) as server:
        def post(path, **request):
            return json.loads(server.ask(path, "POST", json.dumps(request)).body)

        exported = json.loads(server.ask("profile.json").body)
        symbols, strings = exported["shared"]["nativeSymbols"], exported["shared"]["stringArray"]
        [hot] = [row for row, name in enumerate(symbols["name"]) if "hot" in strings[name]]
        start = hex(symbols["address"][hot])
        library = exported["libs"][symbols["libIndex"][hot]]
        names = {"debugName": library["debugName"], "debugId": library["breakpadId"]}

        assembly = post("asm/v1", **names, startAddress=start, size="0x4")
        assert assembly["startAddress"] == start
        assert [(offset, text.split()[0]) for offset, text in assembly["instructions"]] == [
            (0, "nop"), (1, "jmp"), (3, "ret")]
        assert "error" in post("asm/v1", **names, startAddress="0xfffffffffff")
        assert "error" in post("asm/v1", debugId=["?"], startAddress=start)

        source = post("source/v1", **names, moduleOffset=start, file=f"{profile.parent}/app.js")
        assert source == {"source": SOURCE}
        for path in [*tmp_path.rglob("*.js"), *tmp_path.rglob("*.txt")]:
            assert path.name == "app.js" or "error" in post("source/v1", **names, file=str(path))
        for body in [b"", b"{", b"\xff\0", b"[" * 60_000, b'{"file": null}']:
            assert "error" in json.loads(server.ask("source/v1", "POST", body).body)
        assert server.ask("source/v1", "POST", **{"Content-Length": "9999999"}).status == 413


def test_a_saved_page_carries_source_only_when_asked(profile):
    def details(*options):
        result = jitlens("export", profile, "--format", "html", *options, cwd=profile.parent)
        carried = json.loads(blocks(result.stdout)["details"]).values()
        assert sum("instructions" in answer for answer in carried) == 1
        return [answer["text"] for answer in carried if "text" in answer], result.stderr

    assert details() == ([], "")
    texts, said = details("--source-dir", ".")
    assert texts == [SOURCE] and "app.js" in said


def two_parts(private):
    """A wanted part, and maybe a private one that each filter can tell from it."""
    made = Profile(command="app")
    callee = Code("private function", "optimised", "private file", 77, address=0x2000)
    caller = Code("wanted", "optimised", "wanted file", 1, instructions=b"\xe8\xfb\x0f\0\0\xc3")
    if private:
        thread = made.thread("private thread", 7777, *private)
        made.add([Code("private start", module="/private binary"),
                  Frame(callee, 0, 78, (("private inline", "private header", 2),))],
                 thread=thread, event="private event", time=0)
        made.compiled(callee, thread=thread)
    main = made.thread()
    if private == ("app", 100):
        made.compiled(callee, thread=main)
    made.note("About private things." if private else "About something else.")
    made.add(["main", Frame(caller, 4, 2)], time=5_000_000)
    made.clock = 6_000_000
    made.compiled(caller)
    return made


@pytest.mark.parametrize("format", ["html", "firefox", "pprof", "speedscope", "svg", "folded"])
@pytest.mark.parametrize("filter, process", [
    ("--function wanted", ("app", 100)), ("--thread main", ("app", 100)),
    ("--event cpu-clock", ("app", 100)), ("--from 0.004", ("app", 100)),
    ("--process 100", ("private process", 7777)), ("--function wanted", ("private process", 7777)),
])
def test_an_export_holds_no_trace_of_what_a_filter_left_out(tmp_path, format, filter, process):
    """It is, byte for byte, the export of a profile that never had it."""
    def export(made, *options):
        jitlens("export", made.save(tmp_path / "p"), "-f", format, "-o", tmp_path / "out", *options)
        return (tmp_path / "out").read_bytes()

    both, alone = two_parts(process), two_parts(None)
    alone.frame_count = both.frame_count
    assert export(both, *filter.split()) == export(alone, *filter.split())
    assert export(both) != export(alone)


def test_a_filtered_page_keeps_the_compilations_of_what_it_shows(tmp_path):
    path = two_parts(("app", 100)).save(tmp_path / "p")
    document = json.loads(jitlens("export", path, "-f", "firefox", "--function", "wanted").stdout)
    [marker] = document["threads"][0]["markers"]["data"]
    assert document["shared"]["stringArray"][marker["function"]] == "wanted"
    assert b"private function" in blocks(jitlens("export", path, "-f", "html").stdout)["details"]


def test_no_text_of_a_profile_reaches_the_markup(tmp_path):
    def markup(made, name):
        page = jitlens("export", made.save(tmp_path / name), "--format", "html").stdout
        return re.sub(r'(?<=id="(profile|details)">)[A-Za-z0-9+/=]+', "", page)

    assert markup(hostile_profile(), "hostile") == markup(Profile(), "empty")
