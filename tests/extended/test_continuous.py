"""record --every and --push, and recordings that are killed or run out of disk."""

import base64
import gzip
import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from harness import (JITLENS, PROGRAMS, assert_share, compile_program, folded, jitlens, report, run,
                     total)
from harness.exports import pprof_stacks
from harness.pyroscope import BURST, ENVIRONMENT, server, shown

SPIN = ["sh", "-c", "while :; do :; done"]
BRIEF = ["sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"]


def periods(folder):
    return sorted(folder.glob("profile-*Z.jitlens"))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.03)


@contextmanager
def recorder(folder, *words, wrapper=(), **options):
    """Runs in a process group of its own, which is ended afterwards."""
    with open(folder / "messages", "w") as messages:
        process = subprocess.Popen([*map(str, (*wrapper, JITLENS, "record", *words))], cwd=folder,
                                   stderr=messages, start_new_session=True, env=ENVIRONMENT,
                                   **options)
    try:
        yield process
    finally:
        subprocess.run(["kill", "-KILL", "--", f"-{process.pid}"], stderr=subprocess.DEVNULL)
        process.wait()


def stop(process):
    process.terminate()
    process.wait(timeout=60)


def push(folder, url, *options, status=0, **variables):
    return jitlens("record", "--no-runtime-setup", "--push", url, *options, "--", *BRIEF,
                   cwd=folder, env={**ENVIRONMENT, **variables}, status=status)


def varint(value):
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def leave_in_spool(folder, age, padding=0):
    """A request as an earlier run would have left it, with one sample type and no samples."""
    start = time.time_ns() - age * 10**9
    strings = b"".join(b"\x32" + varint(len(text)) + text for text in (b"", b"cpu", b"x" * padding))
    path = folder / "profile.spool" / f"{start:020}-000000.request"
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.write_bytes(b"name=earlier\n" +
                     gzip.compress(b"\x0a\x02\x08\x01\x48" + varint(start) + strings))
    return path, time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(start // 10**9))


def test_periods_are_named_follow_one_another_and_are_kept_and_pushed(tmp_path):
    earlier_run = tmp_path / "profile-20200101T000000Z.jitlens"
    others = [tmp_path / name for name in ("profile.jitlens", "profile-mine.jitlens")]
    for path in (earlier_run, *others):
        path.write_text("old")
    with server() as (url, requests):
        with recorder(tmp_path, "--every", 1, "--keep", 3, "--push", url, "--label", "env=a b&c",
                      "--label", "host=h", "--", "node", PROGRAMS / "recompile.js", 99) as process:
            wait_until(lambda: len(requests) >= 4)
            stop(process)
    kept = periods(tmp_path)
    assert len(kept) == 3 and earlier_run not in kept and all(path.exists() for path in others)
    first, second, _ = counts = [report(path) for path in kept]
    assert abs(first["start_unix_ns"] + first["duration_ns"] - second["start_unix_ns"]) < 1e7
    assert_share(folded(kept[0]) + folded(kept[1]),  # the script's own frame was named periods ago
                 lambda stack: stack.is_whole and stack.holds("recompile.js"), 0.98,
                 among=lambda stack: any("generation" in frame for frame in stack.frames),
                 fewest=20)
    pushed = {request.millisecond: total(pprof_stacks(request.body)) for request in shown(requests)}
    for count in counts:
        assert pushed.get(count["start_unix_ns"] // 10**6, 0) == count["samples"]
    for request in requests:
        assert (request.path, request.query["format"]) == ("/ingest", "pprof")
        assert request.query["name"] == "node{env=a b&c,host=h}"
        assert time.time() - 99 < int(request.query["from"]) < int(request.query["until"])
    assert not (tmp_path / "profile.spool").exists()


def test_waiting_is_pushed_apart_from_cpu_time(tmp_path):
    with server() as (url, requests):
        jitlens("record", "--wall", "--push", url, "--", "sh", "-c", f"{BRIEF[2]}; sleep 0.2",
                cwd=tmp_path, env=ENVIRONMENT)
    stacks = [stack for request in requests for stack in pprof_stacks(request.body)]
    counts = [report(path) for path in periods(tmp_path)]
    waiting = sum(count["waiting"] for count in counts)
    assert total(stacks, lambda stack: stack.thread == "waiting_samples") == waiting >= 195
    assert total(stacks) == sum(count["samples"] for count in counts) > waiting


def test_an_idle_periods_waits_are_filed_with_the_others(tmp_path):
    with server() as (url, requests):
        with recorder(tmp_path, "--wall", "--every", 1, "--push", url, "--", "sleep", "99"):
            wait_until(lambda: any(
                {stack.thread for stack in pprof_stacks(request.body)} == {"waiting_samples"}
                for request in requests))
    assert {request.metric for request in requests} == {"process_cpu"}


def test_all_of_a_period_that_is_split_is_shown(tmp_path):
    program = compile_program("many_stacks.c", tmp_path)
    with server() as (url, requests):
        jitlens("record", "--every", 600, "--push", url, "--", program, 1200, cwd=tmp_path,
                env=ENVIRONMENT)
    (period,) = periods(tmp_path)
    assert len(shown(requests)) == len(requests) > 1
    stacks = [stack for request in requests for stack in pprof_stacks(request.body)]
    assert total(stacks) == report(period)["samples"]


@pytest.mark.parametrize("status", [429, 422])
def test_a_request_over_the_burst_is_kept_and_holds_up_no_other(tmp_path, status):
    path, _ = leave_in_spool(tmp_path, age=60, padding=BURST)
    with server(throttled_status=status) as (url, requests):
        with recorder(tmp_path, "--no-runtime-setup", "--every", 1, "--push", url, "--", *SPIN):
            wait_until(lambda: shown(requests))
    assert (requests[0].query["name"], requests[0].status) == ("earlier", status) and path.exists()
    assert "rate limit" in (tmp_path / "messages").read_text()


def test_what_is_too_old_or_damaged_goes_last_and_is_reported(tmp_path):
    stamps = [leave_in_spool(tmp_path, age)[1] for age in (7300, 7200, 7100)]
    damaged, stamp = leave_in_spool(tmp_path, age=3500)
    damaged.write_text("cut short")
    leave_in_spool(tmp_path, age=3400)
    with server() as (url, requests):
        messages = push(tmp_path, url).stderr
    assert [request.status for request in requests] == [200, 200, 422, 422, 422]
    assert f"gave up a request for the period of {stamp}: cannot read" in messages
    assert f"gave up 3 requests for the periods from {stamps[0]} to {stamps[2]}" in messages
    assert "outside of ingestion window" in messages and "4 given up, 0 left" in messages


def test_a_422_for_the_servers_own_trouble_is_tried_again(tmp_path):
    with server([422]) as (url, requests):
        assert "not everything" not in push(tmp_path, url).stderr
    assert [request.status for request in requests] == [422, 200]


def test_a_busy_server_is_tried_again_when_it_says(tmp_path):
    with server([429], headers=[("Retry-After", "2")]) as (url, requests):
        with recorder(tmp_path, "--no-runtime-setup", "--every", 1, "--push", url, "--", *SPIN):
            wait_until(lambda: requests and requests[0].body in [r.body for r in shown(requests)])
    messages = (tmp_path / "messages").read_text()
    refused, next_request = requests[:2]
    assert refused.status == 429 and next_request.time - refused.time >= 2
    assert "answered 429" in messages and "\x1b" not in messages


def test_what_could_not_be_sent_goes_first_in_the_next_run(tmp_path):
    with server([503, 503, 503], headers=[("Retry-After", "60")]) as (url, failed):
        assert "1 left in" in push(tmp_path, url, "--service", "a").stderr
        messages = push(tmp_path, url, "--service", "b", "--spool-size", 0).stderr
        assert "the spool is full" in messages and "1 given up, 1 left" in messages
    with server() as (url, requests):
        push(tmp_path, url, "--service", "c")
    assert [request.query["name"][0] for request in requests] == ["b", "c"]


def test_a_request_that_can_never_succeed_is_dropped(tmp_path):
    with server([400]) as (url, requests):
        assert "answered 400: because" in push(tmp_path, url).stderr
    assert len(requests) == 1 and not (tmp_path / "profile.spool").exists()


def test_credentials_reach_the_server_and_nothing_else(tmp_path):
    (tmp_path / "secrets").write_bytes(b"\xef\xbb\xbf# mine\r\nJITLENS_PUSH_USER = me\r\n\r\n"
                                       b'export JITLENS_PUSH_PASSWORD="s3=cret"')
    with server() as (other_url, redirected):
        headers = [("Location", other_url), ("Retry-After", "60")]
        with server([200, 200, 307], headers) as (url, got):
            push(tmp_path, url + "/ingest/", "--push-credentials", "secrets")
            result = jitlens("record", "--push", url, "--", "sh", "-c", f"env; {BRIEF[2]}",
                             cwd=tmp_path, env={**ENVIRONMENT, "JITLENS_PUSH_TOKEN": "t0ken",
                                                "JITLENS_PUSH_TENANT": "team"})
            assert "answered 307" in push(tmp_path, url, JITLENS_PUSH_TOKEN="t0ken").stderr
    assert got[0].headers["Authorization"] == "Basic " + base64.b64encode(b"me:s3=cret").decode()
    assert (got[1].headers["Authorization"], got[1].headers["X-Scope-OrgID"]) == (
        "Bearer t0ken", "team")
    assert {request.path for request in got} == {"/ingest"} and not redirected
    assert "PATH=" in result.stdout and "t0ken" not in result.stdout + result.stderr
    assert not any(b"t0ken" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_bad_settings_are_refused_before_the_command_runs(tmp_path):
    with server() as (url, requests):
        for address, options, variables in [
            (url.replace("http", "ftp"), [], {}), (url + "?name=x", [], {}),
            (url.replace("//", "//me:s3cret@"), [], {}), (url, ["--label", "a=b,c=d"], {}),
            (url, ["--label", "a=1", "--label", "a=2"], {}), (url, ["-o", "missing/p"], {}),
            (url, ["--push-credentials", "missing"], {}), (url, ["--label", "process=p"], {}),
            (url, [], {"JITLENS_PUSH_TOKEN": "s3cret\r\nX-Evil: 1"}),
        ]:
            messages = push(tmp_path, address, *options, status=1, **variables).stderr
            assert len(messages.splitlines()) == 1 and "s3cret" not in messages
    for options in (["--keep", 2], ["--label", "a=b"], ["--every", 0], ["--every", 1, "--keep", 0]):
        jitlens("record", *options, "--", "true", cwd=tmp_path, status=2)
    assert not requests and not list(tmp_path.iterdir())


def test_a_killed_recorder_leaves_all_but_its_last_moments(tmp_path):
    path = tmp_path / "profile.jitlens"
    with recorder(tmp_path, "--no-runtime-setup", "--", *SPIN) as process:
        wait_until(lambda: path.exists() and report(path)["duration_ns"] > 1e9)
        seen = report(path)
        process.send_signal(signal.SIGKILL)
    left = report(path)
    assert left["samples"] >= seen["samples"] > 0 and not left["finished"]
    assert "cut short" in jitlens("report", path).stdout


@pytest.fixture
def small_disk(tmp_path):
    """A folder on a tmpfs of 1 MB, which only this test's own mount namespace has."""
    (tmp_path / "disk").mkdir()
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    script = "mount -t tmpfs -o size=1m none disk && echo && exec cat"
    with subprocess.Popen([*unshare, "sh", "-c", script], cwd=tmp_path, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("mount namespaces are not allowed here")
        yield tmp_path / "disk", ["nsenter", "-t", holder.pid, "--mount", "--preserve-credentials",
                                  *(["--user"] if os.geteuid() else [])]


def test_a_full_disk_leaves_a_profile_and_lets_the_command_finish(tmp_path, small_disk):
    disk, enter = small_disk
    path = disk / "profile.jitlens"

    def samples():
        text = run(*enter, JITLENS, "report", path, "--json", status=None).stdout
        return json.loads(text)["samples"] if text else 0

    script = f"while [ ! -e {tmp_path}/stop ]; do :; done; touch {tmp_path}/finished"
    with recorder(tmp_path, "--no-runtime-setup", "-o", path, "--", "sh", "-c", script,
                  wrapper=enter) as process:
        wait_until(samples)
        run(*enter, "sh", "-c", f'cat /dev/zero > "{disk}/filler"', status=1)
        saved = samples()
        wait_until(lambda: "No space left" in (tmp_path / "messages").read_text())
        (tmp_path / "stop").touch()
        assert process.wait(timeout=60) == 1
    assert samples() >= saved > 0 and (tmp_path / "finished").exists()


def test_a_full_disk_leaves_the_last_commit_and_periods_resume(tmp_path, small_disk):
    disk, enter = small_disk

    def shell(script, **options):
        return run(*enter, "sh", "-c", f'cd "{disk}"; {script}', **options).stdout

    def count_periods():
        return shell("ls").count(".jitlens\n")

    messages = tmp_path / "messages"
    with recorder(tmp_path, "--no-runtime-setup", "--every", 1.5, "-o", disk, "--", *SPIN,
                  wrapper=enter) as process:
        wait_until(count_periods)
        shell("cat /dev/zero > filler", status=1)
        wait_until(lambda: "No space left" in messages.read_text())
        shell(f'for file in *.jitlens; do "{JITLENS}" report $file | grep "by self" || exit; done')
        before = count_periods()
        shell("rm filler")
        wait_until(lambda: count_periods() > before or "again" in messages.read_text())
        stop(process)
    assert "being saved again" in messages.read_text()
    assert ".tmp" not in shell("ls -A")
