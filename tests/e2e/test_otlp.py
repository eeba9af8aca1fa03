"""export --format otlp, and --push otlp against a server that answers as it is told."""

import base64
import shlex
import socket
from collections import Counter

import pytest

from harness import compile_program, jitlens, report
from harness.live import needs_root, own_cgroup, wait_until
from harness.otlp import Answer, field, observations, server, tally
from harness.profiles import MILLISECOND, Code, Frame, Profile, hostile_profile, random_profile
from harness.pyroscope import ENVIRONMENT
from harness.pyroscope import server as pyroscope

BRIEF = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"
PATH = "/v1development/profiles"
CPU = "samples/count cpu/nanoseconds"


def export(path, *options, **variables):
    out = path.with_suffix(".otlp")
    jitlens("export", path, "-f", "otlp", "-o", out, *options, env={**ENVIRONMENT, **variables})
    return observations(out.read_bytes())


def names(observation):
    return tuple(name for name, _ in observation.frames if "[incomplete" not in name)


def push(folder, to, *options, status=0, command=("sh", "-c", BRIEF), **variables):
    """A variable in lower case is one of OTEL_EXPORTER_OTLP_*."""
    variables = {f"OTEL_EXPORTER_OTLP_{name.upper()}" if name.islower() else name: value
                 for name, value in variables.items()}
    return jitlens("record", "--no-runtime-setup", *(["--push", to] if to else []), *options, "--",
                   *command, cwd=folder, env={**ENVIRONMENT, **variables}, status=status)


def received(requests):
    return [found for request in requests for found in observations(request.body)]


def status_body(message):
    return field(1, 3) + field(2, message.encode())


@pytest.mark.parametrize("seed", range(3))
def test_an_export_has_every_stack_of_every_series(tmp_path, seed):
    model = random_profile(seed, samples=200)
    kinds = {"cpu-clock": CPU, "cycles": "cycles/count", "waiting": "off_cpu/nanoseconds"}
    expected = Counter()
    for sample in model.samples:
        expected[kinds[sample.event], tuple(sample.names)] += (
            sample.count if sample.event == "cpu-clock" else sample.weight)
    found = export(model.save(tmp_path / "p.jitlens"))
    assert tally(found, lambda one: (one.type, names(one))) == expected


def test_an_export_has_lines_threads_and_times_and_claims_no_host(tmp_path):
    model = Profile()
    inner = Frame(Code("outer", "optimised", "a.js"), line=7, inlined=(("inner", "a.js", 9),))
    model.add(["main", inner], 2, thread=model.thread("pool", 7, "shop", 5))
    path = model.not_sampled("in the kernel", 3).save(tmp_path / "p.jitlens")
    first, second, *unsampled = export(path, "--split-tiers")
    assert first.frames == (("main", 0), ("outer [optimised]", 7), ("inner [optimised]", 9))
    assert first.attributes == {"thread.id": 7, "thread.name": "pool"}
    assert second.time - first.time == MILLISECOND
    assert first.resource == {"service.name": "shop", "host.arch": "amd64", "process.pid": 5,
                              "process.executable.name": "shop"}
    assert [names(one) for one in unsampled] == [("[not sampled: in the kernel]",)] * 3
    (only,) = export(path, "--process", 5, "--to", 0.001, OTEL_SERVICE_NAME="till",
                     OTEL_RESOURCE_ATTRIBUTES=" service.name=no, a = x%2C%20y ,process.pid=,")
    assert only.resource == {"service.name": "till", "a": "x, y", "host.arch": "amd64",
                             "process.executable.name": "shop"}


def test_an_export_of_varying_periods_hostile_names_or_nothing(tmp_path):
    model = Profile().add(["a"], period=5).add(["a"], period=7)
    found = export(model.save(tmp_path / "p.jitlens"))
    assert [(one.type, one.value) for one in found] == [("cpu/nanoseconds", 5),
                                                        ("cpu/nanoseconds", 7)]
    hostile = export(hostile_profile().save(tmp_path / "h.jitlens"))
    assert hostile and not any("\x1b" in name for one in hostile for name in names(one))
    assert export(Profile().save(tmp_path / "e.jitlens")) == []


def test_a_push_says_where_it_is_from_and_so_does_the_export_of_its_period(tmp_path):
    with server() as (url, requests):
        push(tmp_path, "otlp", "--label", "deployment.environment.name=a,b", "--label", "z=label",
             endpoint=f"{url}/base/", OTEL_RESOURCE_ATTRIBUTES="z=variable,y=1")
    (request,), (period,) = requests, tmp_path.glob("*.jitlens")
    assert request.path == "/base" + PATH and request.headers["Content-Encoding"] == "gzip"
    assert request.headers["Content-Type"] == "application/x-protobuf"
    pushed, exported = received(requests), export(period)
    assert tally(pushed, lambda one: one.type) == {CPU: report(period)["samples"]}
    assert pushed[0].resource.items() >= {
        "service.name": "sh", "host.name": socket.gethostname(), "os.type": "linux",
        "deployment.environment.name": "a,b", "z": "label", "y": "1"}.items()
    assert exported[-1].resource.items() <= pushed[-1].resource.items()
    assert exported[-1].resource["host.name"] == socket.gethostname()


@needs_root
def test_each_process_has_its_own_container(tmp_path):
    container = "0123456789abcdef" * 4
    with own_cgroup() as (folder, _), server() as (url, requests):
        scope = folder / f"cri-containerd-{container}.scope"
        scope.mkdir()
        inside = f"echo $$ > {scope}/cgroup.procs && exec dash -c '{BRIEF}; read line < fifo'"
        await_row = (f"for n in $(seq 600); do grep -qs {container} *.jitlens && break; "
                     "sleep 0.1; done")
        (tmp_path / "run").write_text(
            f"{BRIEF}; mkfifo fifo; sh -c {shlex.quote(inside)} & {await_row}; echo > fifo; wait")
        try:
            push(tmp_path, f"otlp:{url}", "--every", 600, command=["sh", "run"])
        finally:
            wait_until(lambda: not (scope / "cgroup.procs").read_text())
            scope.rmdir()
    containers = tally(received(requests), lambda one: (one.resource["process.executable.name"],
                                                        one.resource.get("container.id")))
    assert containers["dash", container] and not containers["dash", None]
    assert any(name == "sh" and id != container for name, id in containers)


def test_a_large_period_is_split_and_none_of_it_is_lost(tmp_path):
    program = compile_program("many_stacks.c", tmp_path)
    with server() as (url, requests):
        push(tmp_path, url + PATH, "--every", 600, command=[program, 2000], compression="none")
    (period,) = tmp_path.glob("*.jitlens")
    assert len(requests) > 1 and all(len(request.body) <= 1 << 20 for request in requests)
    assert not any("Content-Encoding" in request.headers for request in requests)

    def whole(one):
        return one.time, one.frames

    assert tally(received(requests), whole) == tally(export(period), whole)


def test_the_programs_variables_reach_it_and_alone_send_nothing(tmp_path):
    with server() as (url, requests), pyroscope() as (other, ingested):
        variables = {"endpoint": url, "profiles_endpoint": url, "headers": "key=s3cret",
                     "command": ["sh", "-c", f"env; {BRIEF}"]}
        outputs = [push(tmp_path, None, "--every", 1, **variables).stdout,
                   push(tmp_path, other, **variables).stdout]
        assert not requests and ingested and "key" not in ingested[0].headers
        outputs.append(push(tmp_path, "otlp", **variables).stdout)
    assert [(request.path, request.headers["key"]) for request in requests] == [("/", "s3cret")]
    assert all("OTEL_EXPORTER_OTLP_HEADERS=key=s3cret\n" in output for output in outputs)


def test_the_variables_for_profiles_win_and_options_win_over_both(tmp_path):
    with server() as (url, requests), server() as (other, strays):
        push(tmp_path, "otlp", endpoint=other, profiles_endpoint=f"{url}/as/is/", headers="a=1",
             profiles_headers="b = x%20y=,c=", compression="none", profiles_compression="GZIP",
             protocol="grpc", OTEL_SERVICE_NAME="till")
        result = push(tmp_path, f"otlp:{url}", "--service", "shop", endpoint=other, headers="a=1",
                      timeout="5s", compression="zstd", OTEL_SERVICE_NAME="till",
                      OTEL_RESOURCE_ATTRIBUTES="good=1,bad", JITLENS_PUSH_HEADERS="d=2")
    first, second = requests
    assert not strays and first.path == "/as/is/" and first.headers["Content-Encoding"] == "gzip"
    assert [first.headers[name] for name in "abc"] == [None, "x y=", ""]
    assert (second.headers["a"], second.headers["d"]) == (None, "2")
    assert [received([one])[0].resource["service.name"] for one in requests] == ["till", "shop"]
    assert "good" not in received([second])[0].resource
    for warning in ("HEADERS is not sent", "TIMEOUT is ignored", "COMPRESSION is ignored",
                    "ATTRIBUTES is ignored"):
        assert warning in result.stderr


def test_secrets_that_the_server_quotes_reach_no_message_and_no_file(tmp_path):
    basic = base64.b64encode(b"me:pa55word").decode()
    quoted = f"not t0ken, s3cret-key, pa55word or Basic {basic}"
    later = [("Retry-After", "60")]
    with server(Answer(503, status_body(quoted), headers=later),
                Answer(503, quoted.encode(), "text/plain", later)) as (url, requests):
        for _ in range(2):
            messages = push(tmp_path, f"otlp:{url}", JITLENS_PUSH_USER="me",
                            JITLENS_PUSH_PASSWORD="pa55word",
                            headers="authorization=Bearer%20t0ken,api-key=s3cret-key").stderr
            assert "503: not *****, **********, ******** or Basic ****************;" in messages
    assert requests[0].headers.get_all("Authorization") == [f"Basic {basic}"]
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(list(tmp_path.glob("profile.spool/*"))) == 2
    for data in [path.read_bytes() for path in files] + [request.body for request in requests]:
        assert not any(secret in data for secret in (b"t0ken", b"s3cret", b"pa55word"))


@pytest.mark.parametrize("answer", [Answer(429), Answer(502), Answer(503), Answer(504),
                                    Answer(200, b"<html>", "text/html")], ids=lambda a: a.status)
def test_a_passing_failure_keeps_the_request_for_the_next_otlp_run(tmp_path, answer):
    answer.headers = [("Retry-After", "60")]
    with server(answer) as (url, requests), pyroscope() as (other, ingested):
        assert "0 given up, 1 left" in push(tmp_path, f"otlp:{url}").stderr
        assert "not everything" not in push(tmp_path, other).stderr
        assert "not everything" not in push(tmp_path, f"otlp:{url}").stderr
    assert len(ingested) == 1 and len(requests) == 3 and requests[0].body == requests[1].body


def test_a_server_that_hangs_is_left_after_the_timeout_and_tried_again(tmp_path):
    with server(Answer(None)) as (url, requests):
        messages = push(tmp_path, f"otlp:{url}", timeout="500").stderr
    assert "Timeout was reached; it will be tried again" in messages
    assert len(requests) > 1 and requests[0].body == requests[1].body


@pytest.mark.parametrize("answer, told", [
    (Answer(400, status_body("no\x1b good")), "answered 400: no\ufffd good"),
    (Answer(401, b"\x12\x7fcut"), "answered 401"),
    (Answer(500, b"oops", "text/plain"), "answered 500: oops"),
    (Answer(200, field(1, field(1, 2) + field(2, b"too old"))),
     "it rejected 2 of the profiles: too old"),
], ids=["400", "401", "500", "partial"])
def test_what_is_refused_is_reported_and_not_sent_again(tmp_path, answer, told):
    with server(answer) as (url, requests):
        messages = push(tmp_path, f"otlp:{url}").stderr
    assert told in messages and "1 given up, 0 left" in messages and len(requests) == 1


def test_a_warning_is_passed_on_and_is_no_loss(tmp_path):
    with server(Answer(200, field(1, field(2, b"mind the gap")))) as (url, requests):
        messages = push(tmp_path, f"otlp:{url}").stderr
    assert "warns: mind the gap" in messages and "not everything" not in messages


def test_bad_settings_are_refused_before_the_command_runs(tmp_path):
    with server() as (url, requests):
        secure = url.replace("http", "https")
        for blamed, variables in [
            ("_ENDPOINT", {"endpoint": url.removeprefix("http://")}),
            ("PROFILES_ENDPOINT", {"profiles_endpoint": url.replace("//", "//me:s3cret@")}),
            ("_ENDPOINT", {"endpoint": f"{url}/?key=s3cret"}),
            ("_PROTOCOL is 'grpc'", {"protocol": "grpc"}),
            ("PROFILES_PROTOCOL", {"profiles_protocol": "http/json"}),
            ("item 2", {"headers": "a=1,Bearer s3cret"}),
            ("item 1", {"headers": "a=s3cret%0D%0AX-Evil: 1"}),
            ("item 1", {"headers": "Authorization: Basic s3cret=="}),
            ("item 1", {"headers": "content-type=s3cret"}),
            ("CERTIFICATE names", {"endpoint": secure, "certificate": "missing"}),
            ("CLIENT_KEY needs", {"endpoint": secure, "client_key": __file__}),
        ]:
            messages = push(tmp_path, "otlp", status=1, **{"endpoint": url, **variables}).stderr
            assert blamed in messages and "s3cret" not in messages
        assert "NAME=VALUE" in push(tmp_path, f"otlp:{url}", "--label", "a", status=1).stderr
    assert not requests and not list(tmp_path.iterdir())
