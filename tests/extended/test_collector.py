"""--push otlp and export --format otlp, against a real OpenTelemetry Collector."""

import json
import random
import socket
import sqlite3
import subprocess
import urllib.request
from collections import Counter
from contextlib import closing, contextmanager

import pytest

from harness import JITLENS, PROGRAMS, compile_program, jitlens, run, tool
from harness.live import wait_until
from harness.pyroscope import ENVIRONMENT

BRIEF = ["sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"]
CPU, WAITING = "samples", "off_cpu"


@pytest.fixture(scope="module")
def otelcol():
    return tool("otelcol") / "otelcol"


@pytest.fixture
def address():
    """Of its own on the loopback, so that nothing takes the port while the collector restarts."""
    with socket.create_server((f"127.{random.randint(1, 254)}.{random.randint(0, 255)}.1", 0)) as s:
        return s.getsockname()


@contextmanager
def collector(otelcol, address, output, signal="profiles", **http):
    """Writes what it receives as lines of JSON, all of it by the time that it has stopped."""
    config = output.with_suffix(".yaml")
    config.write_text(json.dumps({
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": "%s:%d" % address, **http}}}},
        "exporters": {"file": {"path": str(output)}},
        "service": {"pipelines": {signal: {"receivers": ["otlp"], "exporters": ["file"]}}},
    }))
    words = [otelcol, "--config", config, "--feature-gates=service.profilesSupport"]
    with subprocess.Popen(words, env=ENVIRONMENT) as process:
        def listens():
            assert process.poll() is None
            with socket.socket() as probe:
                return probe.connect_ex(address) == 0

        try:
            wait_until(listens)
            yield
        finally:
            process.terminate()


def plain(pairs, strings):
    """The collector moves the text of attributes into the dictionary."""
    readers = {"intValue": int, "stringValue": str, "stringValueStrindex": strings.__getitem__}
    return {strings[pair["keyStrindex"]]: readers[kind](value)
            for pair in pairs for kind, value in pair["value"].items()}


def each_profile(*outputs):
    for line in (line for output in outputs for line in output.read_text().splitlines()):
        request = json.loads(line)
        for resource in request["resourceProfiles"]:
            attributes = plain(resource["resource"]["attributes"],
                               request["dictionary"]["stringTable"])
            for profile in resource["scopeProfiles"][0]["profiles"]:
                yield request["dictionary"], attributes, profile


def arrived(*outputs):
    """Sums by series, pid, tid, time and frames. A request whose answer was lost comes twice."""
    sums = Counter()
    by_id = {found[-1]["profileId"]: found for found in each_profile(*outputs)}
    for tables, resource, profile in by_id.values():
        strings = tables["stringTable"]
        calls = [[(strings[tables["functionTable"][line["functionIndex"]]["nameStrindex"]]
                   .removesuffix(" [approximate]"), int(line.get("line", 0)))
                  for line in location.get("lines", [])] for location in tables["locationTable"]]
        for sample in profile["samples"]:
            stack = tables["stackTable"][sample.get("stackIndex", 0)].get("locationIndices", [])
            frames = tuple(call for location in stack for call in calls[location])
            own = plain([tables["attributeTable"][at] for at in sample["attributeIndices"]],
                        strings)
            times = sample["timestampsUnixNano"]
            for time, value in zip(times, sample.get("values", [1] * len(times)), strict=True):
                sums[strings[profile["sampleType"]["typeStrindex"]], resource["process.pid"],
                     own["thread.id"], int(time), frames] += int(value)
    return sums


def recorded(*periods):
    """The same, by SQL from the profiles' files."""
    sums = Counter()
    for period in periods:
        with closing(sqlite3.connect(period)) as database:
            calls, frames = {}, {None: ()}
            for location, function, line in database.execute(
                    "SELECT location_id, function, ifnull(line, 0) FROM calls ORDER BY level DESC"):
                calls.setdefault(location, []).append((function, line))
            for stack, caller, location in database.execute("SELECT * FROM stacks ORDER BY id"):
                frames[stack] = (*calls[location], *frames[caller])
            for event, pid, tid, time, stack, count, weight in database.execute(
                    "SELECT event, pid, tid, start_unix_ns + time_ns, stack_id, count, weight "
                    "FROM named_samples, recording"):
                series, value = (WAITING, weight) if event == "waiting" else (CPU, count)
                sums[series, pid, tid, time, frames[stack]] += value
    return sums


def push(folder, url, *words, **variables):
    variables = {f"OTEL_EXPORTER_OTLP_{name.upper()}": str(value)
                 for name, value in {"endpoint": url, **variables}.items()}
    return jitlens("record", "--push", "otlp", *words, cwd=folder,
                   env={**ENVIRONMENT, **variables}).stderr


def test_every_sample_and_frame_arrives_across_a_restart(otelcol, address, tmp_path):
    before, after, messages = (tmp_path / name for name in ("before", "after", "messages"))
    words = [JITLENS, "record", "--wall", "--every", "1", "--keep", "999", "--service", "shop",
             "--push", "otlp:http://%s:%d" % address, "--",
             "node", PROGRAMS / "recompile.js", "999"]

    def waiting():
        return len(list(tmp_path.glob("profile.spool/*.otlp")))

    recorder = None
    try:
        with collector(otelcol, address, before), open(messages, "w") as log:
            recorder = subprocess.Popen(words, cwd=tmp_path, stderr=log, env=ENVIRONMENT)
            wait_until(lambda: before.stat().st_size)
        wait_until(lambda: waiting() >= 2 and "it will be tried again" in messages.read_text())
        with collector(otelcol, address, after):
            wait_until(lambda: "accepts requests again" in messages.read_text() and not waiting())
            recorder.terminate()
            recorder.wait(60)
    finally:
        if recorder:
            recorder.terminate()
            recorder.wait(60)
    assert "not everything" not in messages.read_text()
    expected = recorded(*tmp_path.glob("*.jitlens"))
    assert arrived(before, after) == expected and arrived(before) and arrived(after)
    assert {series for series, *_ in expected} == {CPU, WAITING}
    assert any("generation" in name for *_, frames in expected for name, _ in frames)
    assert {(resource["service.name"], resource["host.name"])
            for _, resource, _ in each_profile(before, after)} == {("shop", socket.gethostname())}


def test_a_split_period_and_its_export_arrive_whole(otelcol, address, tmp_path):
    program, url = compile_program("many_stacks.c", tmp_path), "http://%s:%d" % address
    with collector(otelcol, address, tmp_path / "pushed"):
        push(tmp_path, url, "--every", 600, "--", program, 2000, compression="none")
    (period,) = tmp_path.glob("*.jitlens")
    jitlens("export", period, "-f", "otlp", "-o", tmp_path / "body", env=ENVIRONMENT)
    with collector(otelcol, address, tmp_path / "exported"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(urllib.request.Request(
            url + "/v1development/profiles", (tmp_path / "body").read_bytes(),
            {"Content-Type": "application/x-protobuf"})).close()
    assert len(list(each_profile(tmp_path / "pushed"))) > 1
    assert arrived(tmp_path / "pushed") == arrived(tmp_path / "exported") == recorded(period)


def test_both_ends_of_tls_are_checked(otelcol, address, tmp_path):
    for name in ("server", "client"):
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{address[0]}",
            "-keyout", f"{name}.key", "-out", f"{name}.pem", cwd=tmp_path)
    tls = {"cert_file": f"{tmp_path}/server.pem", "key_file": f"{tmp_path}/server.key",
           "client_ca_file": f"{tmp_path}/client.pem"}
    right = {"certificate": "server.pem", "client_certificate": "client.pem",
             "client_key": "client.key"}
    url = "https://%s:%d" % address
    with collector(otelcol, address, tmp_path / "out", tls=tls):
        assert "1 left" in push(tmp_path, url, *BRIEF, **{**right, "certificate": "client.pem"})
        assert "2 left" in push(tmp_path, url, *BRIEF, certificate="server.pem")
        assert "not everything" not in push(tmp_path, url, *BRIEF, **right)
    assert arrived(tmp_path / "out") == recorded(*tmp_path.glob("*.jitlens")) != {}


def test_a_collector_without_a_profiles_pipeline_is_named_as_the_cause(otelcol, address, tmp_path):
    with collector(otelcol, address, tmp_path / "out", signal="traces"):
        messages = push(tmp_path, "http://%s:%d" % address, *BRIEF)
    assert "answered 404" in messages and "profiles pipeline" in messages
