"""arm64_cases PATTERN: the part of accuracy_arm64.py that runs in the guest."""

import re
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from harness import Stack, folded, known_python, known_ruby, made_js, run, total, workload
from harness.known_calls import record_known
from harness.known_java import KnownJava
from harness.known_php import KnownPhp, php_command
from harness.known_python import Verdict
from harness.live import ordinary_user

SECONDS = 12
RATE = ["-F", "199"]
WAYS = {"root, `bpf`": (True, RATE), "user, `ptrace`": (False, [*RATE, "--sampler", "ptrace"])}
SHARED = Path("/tmp/cases")


def record_as(is_root: bool, options: list[str], command: Sequence[Any],
              judge: Callable[[Path], Verdict]) -> Verdict:
    with ordinary_user() as (folder, drop):
        run(*([] if is_root else drop), "jitlens", "record", "-o", "p", *options, "--", *command,
            cwd=folder)
        return judge(folder / "p")


def judge_generated_code(patterns: list[str], profile: Path) -> Verdict:
    """The first pattern is a right stack; the second finds the samples that count."""
    def is_right(stack: Stack) -> bool:
        names = [frame for frame in stack.frames if not frame.endswith("_[k]")]
        return bool(re.fullmatch(patterns[0], ";".join(names)))

    stacks = [stack for stack in folded(profile) if re.search(patterns[1], ";".join(stack.frames))]
    whole = [stack for stack in stacks if stack.is_whole]
    right = total(whole, is_right)
    return Verdict(right, total(stacks) - total(whole), total(whole) - right, Counter(
        {";".join(s.frames): s.count for s in stacks if not (s.is_whole and is_right(s))}))


def toy_jit(is_root: bool, options: list[str]) -> Verdict:
    program = shutil.copy("/out/toy_jit_aarch64", SHARED)
    patterns = [r"_start;run;outer\S*?(;middle\S*?(;leaf\S*?|;twin\S*?(;callback)?)?)?",
                "outer|middle|leaf|twin|callback"]
    return record_as(is_root, options, ["sh", "-c", f"for i in $(seq 8); do {program}; done"],
                     partial(judge_generated_code, patterns))


def pcre2(is_root: bool, options: list[str]) -> Verdict:
    workload("pcre2", SHARED / "pcre2")
    patterns = [r"_start;.*;main;outer;middle;[^;]*pcre2_match[^;]*(;[^;]*pcre2[^;]*)+"
                r"(;\[jit[^;]*)+", r"\[jit"]
    command = ["sh", "-c", f"for i in $(seq 6); do {SHARED}/pcre2/w; done"]
    return record_as(is_root, options, command, partial(judge_generated_code, patterns))


def node(is_root: bool, options: list[str]) -> Verdict:
    functions = made_js.generate(SHARED)

    def judge(profile: Path) -> Verdict:
        verdicts, faults = made_js.judge(profile, functions)
        return Verdict(verdicts["right"], verdicts["marked"] + verdicts["approximate"],
                       verdicts["wrong"], faults)

    return record_as(is_root, options, ["node", SHARED / "main.cjs", 2000 * SECONDS], judge)


def python(is_root: bool, options: list[str]) -> Verdict:
    return known_python.record_and_judge(Path(sys.executable), SECONDS, False, is_root, options)


def ruby(is_root: bool, options: list[str]) -> Verdict:
    return known_ruby.record_and_judge(known_ruby.ruby_of("system"), SECONDS, (), False, is_root,
                                       options)


def php(mode: str, is_root: bool, options: list[str]) -> Verdict:
    program = KnownPhp(SHARED)
    command = [*php_command("system", mode, SHARED), program.path, SECONDS]
    return record_known(program, command, False, is_root, options)


@cache
def known_java() -> KnownJava:
    return KnownJava(SHARED)


def java(is_root: bool, options: list[str]) -> Verdict:
    command = known_java().command("java", 2 * SECONDS)
    return record_known(known_java(), command, False, is_root, options)


CASES = {"toy JIT": toy_jit, "PCRE2": pcre2, "Node": node, "CPython": python, "Java": java,
         "Ruby": ruby, "PHP": partial(php, "plain"), "PHP, tracing JIT": partial(php, "tracing")}


def main(pattern: str) -> None:
    SHARED.mkdir(exist_ok=True)
    print("Percent right / percent wrong with no mark (samples).\n")
    print("| Program |", " | ".join(WAYS), "|\n|---|" + "--:|" * len(WAYS))
    faults = []
    for name in filter(re.compile(pattern).search, CASES):
        verdicts = [CASES[name](*way) for way in WAYS.values()]
        print(f"| {name} |", " | ".join(
            f"{100 * each.right / each.total:.1f} / {100 * each.wrong / each.total:.2f} "
            f"({each.total})" for each in verdicts), "|", flush=True)
        faults += [f"{name}: {each}" for each in verdicts
                   if each.wrong or each.right < 0.98 * each.total]
    print("", *faults, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1])
