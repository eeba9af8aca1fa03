"""Made-up samples whose registers do not simply belong to their pc: precise ones, NMIs, clone."""

import platform
import struct
from types import SimpleNamespace

import pytest

from harness import PROGRAMS, run
from harness import perf_data as pd

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it builds x86-64 code")

SP, UNREPORTED, EXACT_IP = 0x7ffc_0000_0000, 2**64 - 1, 1 << 14
REGISTERS = "ax bx cx dx si di bp sp ip flags cs ss r8 r9 r10 r11 r12 r13 r14 r15".split()
LABELS = "in_start in_outer after_by_rbx push call pop ret syscall_by_rbx cloned cloned3".split()
FAILED = "[incomplete: check failed]"


@pytest.fixture(scope="module")
def at(tmp_path_factory):
    """The program, and the address of each of its labels."""
    path = tmp_path_factory.mktemp("moments") / "program"
    run("gcc", "-nostdlib", "-static", PROGRAMS / "sampled_moments.S", "-o", path)
    run("objcopy", "--dump-section", f".labels={path}.labels", path, f"{path}.copy")
    addresses = struct.iter_unpack("<Q", path.with_suffix(".labels").read_bytes())
    return SimpleNamespace(program=path, **{label: pd.BASE + address
                                            for label, (address,) in zip(LABELS, addresses)})


@pytest.fixture
def walk(at, tmp_path):
    def frames_of_sample(pc, words, mode=pd.IN_USER, **values):
        recording = pd.Recording(pd.Attr(fields=pd.COPIED, registers=pd.X86_REGISTERS))
        recording.map_binary(at.program)
        values = {"sp": SP, "ip": pc, **values}
        chain = [pd.KERNEL_MARK, 2**64 - 2**20] if mode == pd.IN_KERNEL else [pc]
        recording.sample(chain, mode=mode, registers=[values.get(name, 1) for name in REGISTERS],
                         stack=recording.words(words + [0] * 8))
        [stack] = pd.import_bytes(tmp_path, recording.as_file()).stacks
        return [frame for frame in stack.frames if not frame.endswith("_[k]")]
    return frames_of_sample


@pytest.mark.parametrize("label, pushed", [("push", 1), ("call", 2), ("pop", 0)])
def test_a_precise_sample_has_the_registers_from_after_its_instruction(at, walk, label, pushed):
    words = [at.pop, 0, at.in_outer, 0, at.in_start][2 - pushed:]
    assert walk(getattr(at, label), words, pd.IN_USER | EXACT_IP) == ["_start", "outer", "middle"]


def test_a_precise_sample_of_a_return_has_lost_its_caller(at, walk):
    assert walk(at.ret, [at.in_start], pd.IN_USER | EXACT_IP) == [FAILED, "middle"]


def test_a_precise_sample_whose_registers_are_from_back_in_the_caller(at, walk):
    assert walk(at.call, [0, at.in_start], pd.IN_USER | EXACT_IP) == [FAILED, "middle"]


def test_registers_that_an_nmi_in_the_kernel_does_not_report(at, walk):
    unreported = {name: UNREPORTED for name in ("bx", "r12", "r13", "r14", "r15")}
    assert walk(at.syscall_by_rbx, [0, at.after_by_rbx, 0, at.in_start], pd.IN_KERNEL,
                **unreported) == ["_start", "outer", "by_rbx"]


@pytest.mark.parametrize("function, label", [("clone", "cloned"), ("clone3", "cloned3")])
@pytest.mark.parametrize("offset", [0, 2])
def test_only_the_parent_has_callers_after_clone(at, walk, function, label, offset):
    after = getattr(at, label)
    words = [at.in_outer, 0, at.in_start]  # a thread's stack may have been used before
    assert walk(after + offset, words, ax=0, cx=after, si=SP) == [function]
    assert walk(after + offset, words, ax=1234, cx=after, si=SP) == ["_start", "outer", function]


def test_a_child_that_keeps_its_parents_stack_keeps_its_callers(at, walk):
    assert walk(at.cloned, [at.in_outer, 0, at.in_start], ax=0, cx=at.cloned,
                si=0) == ["_start", "outer", "clone"]
