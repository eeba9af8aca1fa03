"""Our arm64 package, installed and run in an emulated guest. Its profiles are read here.

ARM64_PAGES="4k 16k 64k" in the environment boots a kernel for each of those sizes of page.
"""

import json
import os
import shutil

import pytest

from harness import BUILD, PROGRAMS, ROOT, assert_share, folded, jitlens, run, tool, total
from harness.arm64_guest import Arm64Guest

SAMPLERS = ["bpf", "perf", "ptrace"]
COMMANDS = {
    "python": "python3 -S spin.py",
    "ruby": "ruby --disable-gems spin.rb",
    "php": "php -dopcache.enable_cli=1 -dopcache.jit_buffer_size=8M -dopcache.jit=function "
           "-dopcache.file_update_protection=0 spin.php",
    "node": "node --no-turbo-inlining spin.js",
    "java": "java -Xshare:off -XX:TieredStopAtLevel=1 Spin",
}
SCRIPT = """
cp -r /out/programs/. /out/toy_jit_aarch64 /out/stacks_aarch64 /out/transfers /out/behaviours .
record() {{ name=$1; shift; step $name $AS jitlens record -F 199 -o $name.jitlens "$@"; }}
traced() {{ $AS jitlens record -F 499 --sampler ptrace -o traced "$@" 2>/dev/null; }}
step pages getconf PAGESIZE
for sampler in bpf perf ptrace; do
    [ $sampler = bpf ] || AS="setpriv --reuid=1000 --regid=1000 --clear-groups"
    record jit-$sampler --sampler $sampler --save-replay jit-$sampler.replay ./toy_jit_aarch64
    record stacks-$sampler --sampler $sampler --wall ./stacks_aarch64 750
done
step polls traced ./behaviours polls 100
step signals traced ./behaviours signals 100
cp /out/handler_returns .
step handlers traced ./handler_returns
# Signals that come faster than an emulated tracer passes them on would leave it no time to run.
step transfers traced ./transfers 1 20
record user-python {python}
AS=
record unnamed ./toy_jit_aarch64 with-no-map
{runtimes}
step old jitlens export --format folded {root}/tests/compatibility/version-1.jitlens
cp *.jitlens *.replay /out
"""


@pytest.fixture(scope="module", params=os.environ.get("ARM64_PAGES", "4k").split())
def guest(request, tmp_path_factory):
    guest = Arm64Guest(tmp_path_factory.mktemp("arm64"))
    guest.add_program("toy_jit_aarch64", "-nostdlib", "-static", "-ffreestanding")
    for name in ("stacks_aarch64", "transfers", "behaviours", "handler_returns"):
        guest.add_program(name)
    programs = shutil.copytree(PROGRAMS / "spinning", guest.out / "programs")
    run("javac", "--release", 17, programs / "Spin.java")
    runtimes = "\n".join(f"record {name} {command}" for name, command in COMMANDS.items())
    guest.boot(request.param, SCRIPT.format(root=ROOT, runtimes=runtimes, **COMMANDS))
    assert int(guest.log("pages")) == int(request.param[:-1]) << 10
    return guest


def whole_with(*names):
    return lambda stack: stack.is_whole and stack.holds(*names)


def test_the_package_installs(guest):
    assert "Setting up jitlens" in guest.log("install")
    assert "libzydis" in run("dpkg-deb", "-f", guest.out / "jitlens.deb", "Depends").stdout


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_jit_with_no_frame_records(guest, sampler):
    stacks = folded(guest.profile(f"jit-{sampler}"))
    for last in (["leaf"], ["twin", "callback"]):
        assert_share(stacks, whole_with("_start", "run", "outer", "middle", *last), 0.98,
                     lambda stack: stack.holds(last[-1]), fewest=10)


def test_a_jit_with_no_names_either(guest):
    assert_share(folded(guest.profile("unnamed")), whole_with("run", "jit", "jit", "jit"), 0.98,
                 lambda stack: stack.holds("jit"))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_replay_gives_the_same_stacks_on_this_cpu(guest, tmp_path, sampler):
    jitlens("import", guest.out / f"jit-{sampler}.replay", "--symbol-dir", guest.out,
            "-o", tmp_path / "played")
    played, live = (folded(path) for path in (tmp_path / "played", guest.profile(f"jit-{sampler}")))
    is_right = whole_with("run", "outer", "middle")
    assert total(played, is_right) == total(live, is_right) > 0


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_signed_switched_and_tagged_stacks(guest, sampler):
    stacks = [stack for stack in folded(guest.profile(f"stacks-{sampler}")) if stack.holds("burn")]
    shapes = [("main", "signalled", "handler"), ("on_context",), ("threaded",)]
    if sampler != "perf":  # it copies one stack, and the kernel none that has a tag
        shapes += [("main", "switched"), ("on_tagged_context",)]
    for shape in shapes:
        assert total(stacks, whole_with(*shape, "leaf", "burn")) >= 10, shape
    assert_share(stacks, lambda stack: any(stack.holds(*shape) for shape in shapes), 1,
                 lambda stack: stack.is_whole)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_waits(guest, sampler):
    """Without the kernel's help a sleeping thread's link register is not to be had."""
    stacks = folded(guest.profile(f"stacks-{sampler}"))
    assert total(stacks, whole_with("main", "sleep_in_frame", "clock_nanosleep")) >= 50
    in_leaf = "sleep_in_leaf" if sampler == "bpf" else "gap"
    assert total(stacks, lambda stack: stack.holds("_start", "main", in_leaf, "syscall")) >= 50


def test_ptrace_is_not_seen_by_system_calls(guest):
    assert guest.log("polls").splitlines() == ["0 failed, 0 cut short"]
    assert guest.log("signals").splitlines() == ["100 came", "interrupted", "stopped",
                                                 "exited with 7"]
    assert guest.log("handlers").splitlines() == ["done"]
    assert guest.log("transfers") == ""


@pytest.mark.parametrize("name", [*COMMANDS, "user-python"])
def test_runtimes(guest, name):
    assert_share(folded(guest.profile(name)), whole_with("outer", "middle", "leaf"), 0.95,
                 lambda stack: stack.holds("leaf"), fewest=30)


def test_profiles_open_on_the_other_cpu(guest):
    old = ROOT / "tests/compatibility/version-1.jitlens"
    assert guest.log("old") == jitlens("export", "--format", "folded", old).stdout
    assert "subs x0, x0, #1" in jitlens("annotate", guest.profile("jit-bpf"), "--function",
                                        "leaf").stdout


@pytest.mark.parametrize("bounds", ["known", "unknown"])
@pytest.mark.parametrize("name", ["libc.so.6", "libstdc++.so.6", "libnode.so.108"])
def test_every_instruction_with_the_tables_hidden(name, bounds):
    path = tool("arm64-root") / "tree/usr/lib/aarch64-linux-gnu" / name
    percent = 2 if "node" in name else 100
    counts = json.loads(run(BUILD / "tests" / "hide_tables", path, bounds, percent, 1).stdout)
    answered = counts["right"] + counts["wrong"]
    assert answered > 0.98 * (answered + counts["refused"] + counts["uncompared"]), counts
    assert counts["wrong"] + counts["wrong_registers"] < 0.001 * answered, counts


def test_every_instruction_of_random_programs_with_decoys():
    counted = json.loads(run(BUILD / "tests" / "single_step_aarch64", 1000, 500).stdout)
    for counts in counted.values():
        assert counts["wrong"] == 0 and counts["right"] > 400000
        assert counts["marked"] < 0.08 * counts["right"]
