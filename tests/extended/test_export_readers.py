"""The real readers of each export agree with report, on a real Node profile and on made-up ones."""

import base64
import json
import re
import shlex
import shutil
import signal
import subprocess

import pytest

from harness import JITLENS, PROGRAMS, ROOT, firefox, jitlens, record, report, run, tool
from harness.live import started, wait_until
from harness.profiles import hostile_profile, random_profile
from harness.pyroscope import ENVIRONMENT, server

GO = shutil.which("go") or "/usr/lib/go-1.19/bin/go"


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    return record(tmp_path_factory.mktemp("node"), "node", "-e", """
        function hotLoop(n) {
            let s = 0;
            for (let i = 0; i < n; i++) s = (s * 31 + i) % 1009;
            return s;
        }
        const start = process.cpuUsage();
        while (process.cpuUsage(start).user < 600000) hotLoop(3000000);""")


def export(path, format):
    out = path.with_suffix(f".{format}.json")
    jitlens("export", path, "--format", format, "-o", out)
    return out


def by_name(event, column):
    """Only functions whose name is theirs alone, as other tools differ in what they merge."""
    names = [function["name"] for function in event["functions"]]
    return {function["name"]: function[column] for function in event["functions"]
            if names.count(function["name"]) == 1}


def pprof_top(path, sample_type):
    text = run(GO, "tool", "pprof", "-symbolize=none", "-top", "-nodefraction=0",
               f"-sample_index={sample_type}", path).stdout
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+%  (.*?)(?: \((?:partial-)?inline\))?$",
                      text, re.M)
    total = int(re.search(r"of (\d+) total", text)[1])
    return total, {name: (int(own), int(whole)) for own, whole, name in rows}


def assert_pprof_agrees(path, event, sample_type):
    total, rows = pprof_top(path, sample_type)
    assert total == event["samples"]
    totals = by_name(event, "total")
    assert {name: rows[name] for name in totals} == {
        name: (own, totals[name]) for name, own in by_name(event, "self").items()}


def test_pprof_reads_a_node_profile(node):
    (event,) = report(node)["events"]
    assert by_name(event, "self")["hotLoop"] > 100
    assert_pprof_agrees(export(node, "pprof"), event, "samples")
    assert "optimised" in run(GO, "tool", "pprof", "-tags", export(node, "pprof")).stdout


def test_pprof_keeps_events_apart_and_reads_hostile_names(tmp_path):
    path = random_profile(3).save(tmp_path / "random.jitlens")
    for event in report(path)["events"]:
        assert_pprof_agrees(export(path, "pprof"), event, f"{event['name']}_samples")
    assert pprof_top(export(hostile_profile().save(tmp_path / "hostile"), "pprof"),
                     "samples")[0] == 90


def test_pprof_reads_what_is_pushed(tmp_path):
    with server() as (url, requests):
        record(tmp_path, "node", PROGRAMS / "recompile.js", 0.5,
               options=["--push", url, "--every", 600], env=ENVIRONMENT)
    (request,), (period,) = requests, tmp_path.glob("*.jitlens")
    (tmp_path / "pushed").write_bytes(request.body)
    assert_pprof_agrees(tmp_path / "pushed", report(period)["events"][0], "samples")


def test_the_firefox_profilers_loader_reads_a_node_profile(node):
    pid = report(node)["events"][0]["threads"][0]["pid"]
    (event,) = report(node, "--thread", pid)["events"]
    path = export(node, "firefox")
    firefox.check(json.loads(path.read_text()))
    with firefox.loaded(path) as ask:
        tree, flat = ask("thread", "samples-top-down"), ask("thread", "samples")
    assert tree["regularCallTree"]["totalSamples"] == event["samples"]
    hottest = flat["topFunctionsBySelf"][0]
    assert (hottest["name"], hottest["selfSamples"], hottest["totalSamples"]) == (
        "hotLoop", by_name(event, "self")["hotLoop"], by_name(event, "total")["hotLoop"])
    assert "Optimised" in json.dumps(flat)


def test_it_reads_the_compile_markers_of_a_jitdump(tmp_path):
    """This Node is too old to be read from memory, which gives no markers."""
    app = tmp_path / "busy.js"
    app.write_text((PROGRAMS / "busy.js").read_text())
    old_node = tool("node10") / "bin/node"
    profile = record(tmp_path, old_node, "--perf-prof", "--no-turbo-inlining", app)
    with firefox.loaded(export(profile, "firefox")) as ask:
        markers = ask("thread", "markers", "--list", "--search", "leaf")
    assert "leaf (optimised)" in json.dumps(markers)


def speedscope_rows(path):
    """The text of the table in its sandwich view."""
    script = path.with_suffix(".js")
    encoded = base64.b64encode(path.read_bytes()).decode()
    script.write_text(f'speedscope.loadFileFromBase64("p.speedscope.json", "{encoded}")')
    page = tool("npm") / "node_modules/speedscope/dist/release/index.html"
    html = run("chromium", "--headless", "--no-sandbox", "--disable-background-networking",
               "--enable-unsafe-swiftshader", "--use-angle=swiftshader", "--window-size=1200,800",
               f"--user-data-dir={path.parent / 'chromium'}", "--virtual-time-budget=8000",
               "--dump-dom", f"{page.as_uri()}#localProfilePath={script}&view=sandwich").stdout
    return [" ".join(re.sub("<[^>]*>", " ", row).split())
            for row in re.findall("<tr.*?</tr>", html)]


def test_speedscope_reads_a_node_profile(node):
    pid = report(node)["events"][0]["threads"][0]["pid"]
    (event,) = report(node, "--thread", pid)["events"]
    (row,) = [row for row in speedscope_rows(export(node, "speedscope")) if row.endswith("hotLoop")]
    total, share, own = re.match(r"([\d,]+) \(([\d.]+)%\) ([\d,]+)", row.replace(",", "")).groups()
    assert (int(total), int(own)) == (by_name(event, "total")["hotLoop"],
                                      by_name(event, "self")["hotLoop"])
    assert float(share) == pytest.approx(100 * int(total) / event["samples"], abs=0.6)


def test_the_systemd_units_command_records_and_stops_cleanly(tmp_path):
    unit = (ROOT / "packaging" / "jitlens.service").read_text()
    values = dict(word.split("=", 1) for word in shlex.split(re.search("^Environment=(.*)", unit,
                                                                       re.M)[1]))
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as target:
        try:
            values.update(JITLENS_TARGET=f"--pid {target.pid}", STATE_DIRECTORY=str(tmp_path))
            line = re.sub(r"\$\{?(\w+)\}?", lambda match: values[match[1]],
                          re.search("^ExecStart=jitlens (.*)", unit, re.M)[1])
            assert "--all" not in line.split() and "-a" not in line.split()
            with started(JITLENS, *line.split()) as service:
                wait_until(lambda: service.poll() is not None or any(tmp_path.glob("*.jitlens")))
                service.send_signal(signal.SIGTERM)
                messages = service.communicate(timeout=60)[1]
        finally:
            target.kill()
    assert service.returncode == 0, messages
    (period,) = tmp_path.glob("*.jitlens")
    assert report(period)["finished"]
