"""How often each profiler shows the right callers, on workloads whose stack is known."""

import json
import os
import re
from bisect import bisect_right
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import Stack, folded, record, run, tool, total, workload
from harness.live import IS_ROOT
from measuring import PERF_RECORD

PEER_FREQUENCY = 299
SAMPLERS = ["bpf", "ptrace", "perf"] if IS_ROOT else ["ptrace", "perf"]
GENERATED = r"\[jit|jit_|\[unknown\]|0x|leaf"  # as any of the three shows it


@dataclass
class Case:
    name: str  # of the workload, and its arguments
    switches: str = ""  # what the peers need in order to name generated code; jitlens gets none
    callers: str = "outer middle leaf"
    leaf: str = ""  # a pattern for the innermost frame, where no frame is named leaf


NODE = "--perf-prof --perf-prof-unwinding-info --interpreted-frames-native-stack"
JAVA = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
CASES = [
    Case("node-js", NODE), Case("node-wasm", NODE), Case("python", "-Xperf_jit"),
    Case("dotnet", "DOTNET_PerfMapEnabled=3"),
    *(Case(name, JAVA) for name in ("java", "java jni", "java21", "java25")),
    *(Case(f"ocaml {mode}") for mode in range(5)),
    *(Case(f"onednn {kind}", "DNNL_JIT_PROFILE=6", "outer middle", GENERATED)
      for kind in ("conv", "sgemm")),
    Case("pcre2", "", "outer middle", GENERATED),
    Case("llvm", "JITDUMPDIR=$PWD"),
    Case("erlang", "+JPperf map"),
    Case("php", "-dopcache.jit_debug=48"),
    Case("luajit"),
    Case("clang", "", "libc_start_main", "."),
]


def share_of_right(case: Case, stacks: list[Stack]) -> str:
    def is_in_leaf(stack: Stack) -> bool:
        user_frames = [frame for frame in stack.frames if not frame.endswith("_[k]")]
        if stack.frames[0].startswith(("[thread: exiting]", "[not sampled:")):
            return False  # CPU time that has no user stack to get right
        if case.leaf:
            return bool(user_frames and re.match(case.leaf, user_frames[-1]))
        return stack.holds("leaf")

    callers = case.callers.split()
    chosen = [stack for stack in stacks if is_in_leaf(stack)]
    right = total(chosen, lambda stack: stack.is_whole and stack.holds(*callers))
    return f"{100 * right / total(chosen):.1f}" if total(chosen) >= 50 else "no leaf"


def with_switches(command: list[str], switches: str) -> list[str]:
    if re.match(r"[A-Z_]+", switches):
        return ["env", *switches.split(), *command]
    return [command[0], *switches.split(), *command[1:]]


def perf_stacks(data: Path) -> list[Stack]:
    perf = ["perf", "--buildid-dir", data.parent / "build-ids"]
    if any(data.parent.rglob("jit-*.dump")) or any(left_in_tmp(data, "jit-{}.dump")):
        injected = data.with_suffix(".injected")
        if run(*perf, "inject", "--jit", "-i", data, "-o", injected, cwd=data.parent,
               status=None).returncode == 0:
            data = injected
    text = run(*perf, "script", "-i", data, "--no-inline", "--max-stack=999", "-F", "ip,sym").stdout
    text = text.replace("code_begin", "leaf")  # OCaml's label at the same address, which perf picks
    return [Stack("", re.findall(r"^\s*\w+ (.*)", sample, re.MULTILINE)[::-1], 1)
            for sample in text.split("\n\n") if sample.strip()]


@cache
def symbols_of(path: str) -> list[tuple[int, int, str]]:
    text = "".join(run("nm", "-S", "--defined-only", *table, path, status=None).stdout
                   for table in ([], ["-D"]))
    found = re.findall(r"^(\w+) (\w+) [TtWw] (.*)", text, re.MULTILINE)
    return sorted((int(start, 16), int(size, 16), name) for start, size, name in found)


def samply_stacks(data: Path) -> list[Stack]:
    """samply names native code only when a profile is opened, so that is done here."""
    output = data.with_name("samply.json")
    run(tool("samply") / "bin" / "samply", "import", data, "--save-only", "-o", output,
        cwd=data.parent)
    profile = json.loads(output.read_text())

    def name_of(thread: dict, frame: int) -> str:
        function, address = (thread["frameTable"][key][frame] for key in ("func", "address"))
        name = thread["stringArray"][thread["funcTable"]["name"][function]]
        resource = thread["funcTable"]["resource"][function]
        if resource < 0 or not name.startswith("0x"):
            return name
        path = profile["libs"][thread["resourceTable"]["lib"][resource]]["path"]
        symbols = symbols_of(path)
        at = bisect_right(symbols, address, key=lambda symbol: symbol[0])
        start, size, name = symbols[at - 1] if at else (0, 0, "")
        return name if address < start + size else "[native]" if symbols else "[unknown]"

    stacks = []
    for thread in profile["threads"]:
        for row, count in Counter(thread["samples"]["stack"]).items():
            frames = []
            while row is not None:
                frames.append(name_of(thread, thread["stackTable"]["frame"][row]))
                row = thread["stackTable"]["prefix"][row]
            stacks.append(Stack("", frames[::-1], count))
    return stacks


def left_in_tmp(data: Path, *patterns: str) -> list[Path]:
    pids = set(run("perf", "script", "-i", data, "-G", "-F", "pid").stdout.split())
    return [path for pid in pids for pattern in patterns
            for path in Path("/tmp").glob(pattern.format(pid))]


def peers(folder: Path, command: list[str]) -> list[list[Stack]]:
    """The stacks of perf by frame pointers, of perf by DWARF, and of samply on that data."""
    found = []
    for method in ("fp", "dwarf,32000"):
        data = folder / "perf.data"
        run(*PERF_RECORD, "--all-user", "-k", "mono", "-F", PEER_FREQUENCY, "--call-graph", method,
            "-o", data, "--", *command, cwd=folder)
        found.append(perf_stacks(data))
        if method != "fp":
            found.append(samply_stacks(data))
        for path in left_in_tmp(data, "perf-{}.map", "perfinfo-{}.map", "jit-{}.dump",
                                "jitted-{}-*.so"):
            path.unlink()
    return found


def row(case: Case, folder: Path) -> list[str]:
    name, *arguments = case.name.split()
    command = workload(name, folder) + arguments
    ours = [folded(record(folder, *command, options=["--sampler", each])) for each in SAMPLERS]
    theirs = peers(folder, with_switches(command, case.switches.replace("$PWD", str(folder))))
    return [f"`{case.name}`", *(share_of_right(case, stacks) for stacks in ours + theirs),
            f"`{case.switches}`" if case.switches else ""]


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main(folder: Path) -> None:
    """ACCURACY_CASES=PATTERN in the environment chooses among the workloads."""
    cases = [case for case in CASES if re.search(os.environ.get("ACCURACY_CASES", ""), case.name)]
    print("Percent of the samples in the leaf that show outer, middle and leaf by name, in order.\n"
          "For clang it is the native callers back to the start of the program.\n"
          "A stack that jitlens marks as incomplete counts as a miss.\n"
          "'no leaf' means that the tool names the leaf in fewer than 50 samples.\n")
    titles = ["Workload", *(f"jitlens `{sampler}`" for sampler in SAMPLERS), "perf `fp`",
              "perf `dwarf`", "samply", "Switches for perf and samply"]
    print_row(titles)
    print_row(["---", *["--:"] * (len(titles) - 2), "---"])
    with ThreadPoolExecutor(min(os.cpu_count(), 4)) as pool:
        for cells in pool.map(lambda case: row(case, folder / case.name.replace(" ", "-")), cases):
            print_row(cells)
