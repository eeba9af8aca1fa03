"""Recording on Debian's own kernels, with the sysctls and privileges that a test may not touch."""

import re
import shutil

import pytest

from harness import BUILD, PROGRAMS, ROOT, assert_share, compile_program, folded, report, total
from harness.guest import Guest

WITH_BPF = ["6.1", "6.12"]
KERNELS = ["5.10", *WITH_BPF]
NOT_SAMPLED = "[not sampled:"

# Emulation makes each sample dear, so the rate is low. The toy runs for some CPU seconds.
# A child's end interrupts this shell's wait at a FIFO, so each is opened both ways or tried again.
HELPERS = """
record() { name=$1; shift; step "$name" jitlens record -F 199 -o "/out/$name.jitlens" "$@"; }
await() { until "$@"; do sleep 0.1; done; }
cpu_ticks() { awk '{print $14 + $15}' "/proc/$1/stat"; }
has_run() { [ "$(cpu_ticks "$1")" -ge "$2" ]; }
# watch NAME PID OPTION...: records until that process has used another second, and runs $meanwhile.
watch() {
    name=$1 busy=$2; shift 2
    jitlens record -F 199 -o "/out/$name.jitlens" "$@" >"/out/$name.log" 2>&1 &
    recorder=$!
    await sh -c "test -e /out/$name.jitlens || ! grep -qs '^State:.[^Z]' /proc/$recorder/status"
    ls "/proc/$recorder/fd" | wc -l >"/out/$name.descriptors"
    $meanwhile
    await has_run "$busy" $(($(cpu_ticks "$busy") + 100))
    kill $recorder; wait $recorder; echo $? >"/out/$name.status"
    meanwhile=
}
"""

AS_ROOT = """
step doctor jitlens doctor
record launch -- toy -s 1 /demo.toy
# The sleeper outlasts the recording, so that a slow recorder cannot miss it.
cat /proc/uptime >/out/wall.times
record wall --wall -- dash -c 'sleep 9999 & echo $! >sleeper
    until grep -q "(sleep) S" /proc/$!/stat; do :; done
    cat /proc/uptime >>/out/wall.times; toy -s 1 /demo.toy; cat /proc/uptime >>/out/wall.times'
cat /proc/uptime >>/out/wall.times; kill $(cat sleeper)
record short -- dash -c 'for i in $(seq 60); do /usr/bin/true; done; times'

mkdir /sys/fs/cgroup/own
JITLENS=perfmap sh -c 'echo $$ >/sys/fs/cgroup/own/cgroup.procs; exec toy -s 9999 /demo.toy' &
toy=$!
await test -s /tmp/perf-$toy.map
behaviours shares 1e7 0 &
stranger=$!
watch attach $toy -p $toy
watch cgroup $toy --cgroup /sys/fs/cgroup/own
record all -d 4 -a
kill $stranger

mkfifo orders
other_perf_user <orders >/out/other_perf_user &
exec 3<>orders
await grep -q ready /out/other_perf_user
map_once() { echo >&3; }
meanwhile=map_once; watch beside $toy --sampler perf -p $!
exec 3>&-
kill $toy
"""

WITH_BPF_ONLY = """
record node -- node /busy.js

mkfifo start
JITLENS=perfmap dash -c 'behaviours sleepers 300 & read go <start; toy -s 9999 /demo.toy; :' &
server=$!
start_toy() { await eval "echo >start"; await pidof toy; busy=$(pidof toy); }
await sh -c 'test $(ls /proc/$(pidof behaviours)/task | wc -l) -gt 300'
meanwhile=start_toy; watch many $server -p $server
kill $(pidof behaviours)

echo 0 >/proc/sys/kernel/ftrace_enabled
watch no_fentry $(pidof toy) -p $(pidof toy)
kill $(pidof toy)
"""

# A uprobe is made known to the whole machine. The stranger runs the same file, and is no target.
EVENTS = """
probe=uprobe:/usr/bin/events:probed
count() { name=$1; shift; step "$name" jitlens record -o "/out/$name.jitlens" "$@"; }
count probe_bpf -e $probe,page-faults,syscalls:sys_enter_getppid -- events 20
count probe_perf --sampler perf -e $probe -- events 20

mount -t tracefs none /sys/kernel/tracing
mkfifo go
events 20 wait <go &
probed=$!
exec 4<>go
jitlens record -o /out/probe_attach.jitlens -e $probe -p $probed >/out/probe_attach.log 2>&1 &
recorder=$!
await sh -c "test -e /out/probe_attach.jitlens || ! grep -qs '^State:.[^Z]' /proc/$recorder/status"
events 20
echo >&4; exec 4>&-
wait $recorder; echo $? >/out/probe_attach.status

step probe_killed jitlens record -o killed.jitlens -e $probe -- \\
    dash -c 'cat /sys/kernel/tracing/uprobe_events; kill -9 $PPID'
await sh -c '! grep -qs "(jl-cleaner) [^Z]" /proc/*/stat'
cp /sys/kernel/tracing/uprobe_events /out/probes_left
"""

AS_USER = """
user="/usr/bin/setpriv --reuid=1000 --regid=1000 --clear-groups"
capable="$user --inh-caps=+bpf,+perfmon --ambient-caps=+bpf,+perfmon"
cat /proc/sys/kernel/perf_event_paranoid >/out/paranoia
for level in 3 2; do
    echo $level >/proc/sys/kernel/perf_event_paranoid
    for who in user capable; do
        eval "as=\\$$who"
        step doctor_$who$level $as jitlens doctor
        step $who$level $as jitlens record -F 199 -o /out/$who$level.jitlens -- toy -s 2 /demo.toy
    done
done
"""


@pytest.fixture(scope="module")
def guests(tmp_path_factory):
    programs = tmp_path_factory.mktemp("programs")
    for name in ("behaviours", "events", "other_perf_user"):
        compile_program(f"{name}.c", programs)
    booted = {}

    def boot(kernel):
        guest = Guest(tmp_path_factory.mktemp(f"linux-{kernel}-"))
        for program in (BUILD / "examples" / "toy", *programs.iterdir(),
                        *map(shutil.which, ["setpriv", "dash", "true", "sleep", "seq"])):
            guest.add_program(program)
        guest.add_file(ROOT / "examples" / "toy" / "demo.toy", "/demo.toy")
        if kernel in WITH_BPF:
            guest.add_program(shutil.which("node"))
            guest.add_file(PROGRAMS / "busy.js", "/busy.js")
        only = EVENTS + WITH_BPF_ONLY if kernel in WITH_BPF else ""
        return guest.boot(kernel, HELPERS + AS_ROOT + AS_USER + only)

    def guest_on(kernel):
        if kernel not in booted:
            booted[kernel] = boot(kernel)
        return booted[kernel]

    return guest_on


def best_sampler(kernel):
    return "bpf" if kernel in WITH_BPF else "perf"


def assert_toy_is_whole(profile, sampler):
    assert report(profile)["sampler"] == sampler
    assert_share(folded(profile), lambda s: s.is_whole and s.holds("main", "run", "step", "stir"),
                 0.98, among=lambda stack: stack.holds("stir"), fewest=30)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("step", ["launch", "wall", "attach", "cgroup", "all"])
def test_root_records_a_jit(guests, kernel, step):
    assert_toy_is_whole(guests(kernel).profile(step), best_sampler(kernel))


@pytest.mark.parametrize("kernel", KERNELS)
def test_only_all_takes_in_a_stranger(guests, kernel):
    for step, is_in in [("attach", False), ("cgroup", False), ("all", True)]:
        stacks = folded(guests(kernel).profile(step))
        assert any(stack.holds("steady") for stack in stacks) == is_in, step


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_wait_has_its_stack(guests, kernel):
    waits = [s for s in folded(guests(kernel).profile("wall")) if s.thread == "sleep [waiting]"]
    times = (guests(kernel).out / "wall.times").read_text().split()[::2]
    began, asleep, done, ended = map(float, times)
    assert 0.9 * (done - asleep) < total(waits) / 199 < ended - began
    if kernel in WITH_BPF:
        # The kernel leaves the scheduler's functions out, and do_nanosleep is one.
        assert_share(waits, lambda stack: stack.holds("hrtimer_nanosleep"), 0.9)


@pytest.mark.parametrize("kernel", KERNELS)
def test_short_processes_add_up_to_their_cpu_time(guests, kernel):
    guest = guests(kernel)
    times = re.findall(r"(\d+)m([\d.]+)s", guest.log("short"))
    used = sum(60 * int(minutes) + float(seconds) for minutes, seconds in times)
    stacks = folded(guest.profile("short"))
    assert total(stacks) / 199 == pytest.approx(used, rel=0.15)
    if kernel in WITH_BPF:
        # An emulated CPU that is kept waiting misses samples, so those are no fixed share.
        assert_share(stacks, lambda stack: stack.thread == "true", 0.4,
                     among=lambda stack: not stack.frames[0].startswith(NOT_SAMPLED))


@pytest.mark.parametrize("kernel", WITH_BPF)
@pytest.mark.parametrize("step", ["probe_bpf", "probe_perf", "probe_attach"])
def test_a_uprobe_counts_every_call_of_threads_and_children(guests, kernel, step):
    hits = folded(guests(kernel).profile(step), "--event", "uprobe:/usr/bin/events:probed")
    assert all(s.is_whole and s.frames[-2:] == ["call_probed", "probed"] for s in hits)
    assert (total(hits), total(hits, lambda stack: stack.holds("main"))) == (60, 40)


@pytest.mark.parametrize("kernel", WITH_BPF)
def test_faults_and_a_tracepoint_are_counted(guests, kernel):
    stacks = folded(guests(kernel).profile("probe_bpf"))
    for caller in ("touch_pages", "ask_for_parent"):
        assert total(stacks, lambda s: s.is_whole and s.holds("main", caller)) in range(20, 24)


@pytest.mark.parametrize("kernel", WITH_BPF)
def test_no_uprobe_outlives_a_recorder_that_is_killed(guests, kernel):
    assert "p:jitlens/" in guests(kernel).log("probe_killed", status=137)
    assert (guests(kernel).out / "probes_left").read_text() == ""


@pytest.mark.parametrize("kernel", KERNELS)
def test_another_perf_user_keeps_its_records(guests, kernel):
    guests(kernel).log("beside")
    assert (guests(kernel).out / "other_perf_user").read_text().split() == ["ready", "intact"]


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_kernel_has_no_complaint(guests, kernel):
    text = (guests(kernel).out / "kernel.log").read_text()
    assert "Linux version " + kernel + "." in text
    assert not re.search(r"BUG:|WARNING:|Call Trace", text), text


def test_root_is_told_why_it_has_no_bpf(guests):
    assert "using the perf sampler instead" in guests("5.10").log("launch")


@pytest.mark.parametrize("kernel", WITH_BPF)
def test_node(guests, kernel):
    profile = guests(kernel).profile("node")
    assert report(profile)["sampler"] == "bpf"
    assert_share(folded(profile), lambda s: s.is_whole and s.holds("node::Start", "outer"), 0.95,
                 among=lambda stack: stack.holds("outer"), fewest=20)


@pytest.mark.parametrize("kernel", WITH_BPF)
def test_attaching_takes_no_descriptor_for_a_thread_and_follows_exec(guests, kernel):
    guest = guests(kernel)
    assert_toy_is_whole(guest.profile("many"), "bpf")
    assert int((guest.out / "many.descriptors").read_text()) < 100


@pytest.mark.parametrize("kernel", WITH_BPF)
def test_attaching_where_functions_cannot_be_traced(guests, kernel):
    assert_toy_is_whole(guests(kernel).profile("no_fentry"), "bpf")


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("who", ["user", "capable"])
def test_at_debians_paranoia_all_but_root_record_by_ptrace(guests, kernel, who):
    guest = guests(kernel)
    assert (guest.out / "paranoia").read_text() == "3\n"
    assert_toy_is_whole(guest.profile(f"{who}3"), "ptrace")
    advice = guest.log(f"doctor_{who}3").split("To get more")[1]
    assert "perf_event_paranoid=2" in advice and "CAP_PERFMON are not enough" in advice


@pytest.mark.parametrize("kernel", KERNELS)
def test_doctors_advice_works(guests, kernel):
    assert_toy_is_whole(guests(kernel).profile("user2"), "perf")
    assert_toy_is_whole(guests(kernel).profile("capable2"), best_sampler(kernel))


# The toy runs in a root of its own, where an absolute link leads to its /tmp.
UNDER_SYSTEMD = """
mkdir -p /jail/var/tmp; cp -a /bin /usr /lib /lib64 /demo.toy /jail/; ln -s /var/tmp /jail/tmp
JITLENS=perfmap chroot /jail toy -s 9999 /demo.toy &
step start systemctl start jitlens
has_periods() { set -- /var/lib/jitlens/*.jitlens; [ $# -ge 3 ]; }
for _ in $(seq 100); do has_periods || sleep 2; done
step stop systemctl stop jitlens
step result systemctl show -p Result -p NRestarts jitlens
cp /var/lib/jitlens/*.jitlens /out/
"""


def test_the_shipped_systemd_unit(tmp_path):
    guest = Guest(tmp_path)
    for program in (BUILD / "examples" / "toy", shutil.which("systemctl")):
        guest.add_program(program)
    guest.add_program("/lib/systemd/systemd", "/lib/systemd/systemd")
    guest.add_file(ROOT / "examples" / "toy" / "demo.toy", "/demo.toy")
    guest.add_file(ROOT / "packaging" / "jitlens.service", "/etc/systemd/system/jitlens.service")
    guest.add_text("JITLENS_OPTIONS=--frequency 99 --every 2 --keep 60\n", "/etc/default/jitlens")
    guest.add_text("root:x:0:0::/:/bin/sh\n", "/etc/passwd")
    guest.add_text("ID=debian\n", "/etc/os-release")
    guest.add_text("[Unit]\n", "/etc/systemd/system/sysinit.target")
    guest.add_text("[Service]\nExecStart=/script\nStandardOutput=tty\n",
                   "/etc/systemd/system/test.service")
    guest.boot("6.1", UNDER_SYSTEMD, first_process="/lib/systemd/systemd --unit=test.service")
    guest.log("start")
    guest.log("stop")
    assert sorted(guest.log("result").split()) == ["NRestarts=0", "Result=success"]
    periods = sorted(guest.out.glob("*.jitlens"))
    assert len(periods) >= 3 and all(report(period)["finished"] for period in periods)
    assert_toy_is_whole(periods[1], "bpf")
