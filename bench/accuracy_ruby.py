"""CRuby's frames: on known stacks, against Ruby's own tracing, and beside rbspy."""

import os
import re
from collections import Counter
from functools import partial
from pathlib import Path

from harness import record, run, tool
from harness.known_python import Frame, read_stacks
from harness.known_ruby import record_and_judge, ruby_of
from harness.live import IS_ROOT, let_run, recording, started
from harness.ruby_checks import YJIT
from real_programs.ruby import rdoc
from verdict_table import print_head, print_row

BUILDS = [("system", []), ("system", YJIT), ("ruby31", []), ("ruby32", []),
          *((name, flags) for name in ("ruby33", "ruby34", "ruby40") for flags in ([], YJIT)),
          ("ruby40", ["--zjit"])]
SECONDS_OF_KNOWN = 4
SECONDS_BESIDE_RBSPY = 40
Method = tuple[str, str]  # without its class, and with the name of its file
EVALUATORS = re.compile(r"Kernel#(eval|require|require_relative|load)|.*#\w+_eval")


def known_stacks() -> None:
    print_head("Ruby")
    for name, flags in BUILDS:
        print_row(" ".join([name, *flags[:1]]),
                  partial(record_and_judge, ruby_of(name), SECONDS_OF_KNOWN, flags))


def is_script(frame: Frame) -> bool:
    return frame.tier in ("interpreted", "optimised") and bool(frame.file)


def traced_calls(folder: Path) -> dict[tuple[str, int, str, int], set[str]]:
    """From the places of a call and its callee to the callee's names. A block's is empty."""
    ruby, *arguments = rdoc(ruby_of("ruby33"), folder)
    run(ruby, "-r", Path(__file__).with_name("ruby_calls.rb"), *arguments, timeout=1800,
        env={**os.environ, "RUBY_CALLS": str(folder / "calls")})
    calls: dict[tuple[str, int, str, int], set[str]] = {}
    for line in (folder / "calls").read_text().splitlines():
        file, at, callee_file, first, kind, name = re.sub(
            r"<internal:(/.*?)>", r"\1", line).split("\t")
        calls.setdefault((file, int(at), callee_file, int(first)), set()).add(
            name if kind == "call" else "")
    return calls


def against_tracing(folder: Path) -> None:
    """Files, class bodies and eval are entered with no event, so calls to those are not judged."""
    calls = traced_calls(folder)
    print(f"\nrdoc on Ruby 3.3 makes {len(calls)} distinct calls by its own TracePoint.")
    for flags in ((), tuple(YJIT)):
        verdicts: Counter[str] = Counter()
        profile = record(folder, *rdoc(ruby_of("ruby33"), folder, 3, flags))
        for frames, count in read_stacks(profile):
            names = [frame.function for frame in frames]
            if "RDoc::RDoc#document" not in names:
                continue
            frames = [frame for frame in frames[names.index("RDoc::RDoc#document"):]
                      if is_script(frame) or EVALUATORS.fullmatch(frame.function)]
            untraced = [(caller, callee) for caller, callee in zip(frames, frames[1:])
                        if is_script(caller) and is_script(callee) and callee.function[0] != "<"
                        and ("" if callee.function.startswith("block ") else callee.function)
                        not in calls.get((caller.file, caller.line, callee.file,
                                          callee.function_line), ())]
            is_marked = any(name.startswith(("[gap:", "[incomplete:")) for name in names)
            verdict = "marked" if is_marked else "with another call" if untraced else "right"
            verdicts[verdict] += count
        print("With YJIT:" if flags else "Interpreted:",
              ", ".join(f"{count} samples {verdict}" for verdict, count in verdicts.most_common()))


def method_of(label: str, file: str) -> Method:
    """The two tools name blocks and classes differently, and rbspy has no file for built-ins."""
    return (re.sub(r"^(#<.*>|[A-Z][\w:]*)[#.]", "", label.rpartition(" in ")[2]),
            "unknown" if file.startswith("<internal:") else Path(file).name)


def our_methods(profile: Path) -> Counter[Method]:
    found: Counter[Method] = Counter()
    for frames, count in read_stacks(profile):
        for frame in [frame for frame in frames if is_script(frame)][-1:]:
            found[method_of(frame.function, frame.file)] += count
    return found


def rbspy_methods(path: Path) -> Counter[Method]:
    found: Counter[Method] = Counter()
    for line in path.read_text().splitlines():
        frames, count = line.rsplit(" ", 1)
        for label, file in re.findall(r"([^;]*) - ([^;]*):\d+", frames)[-1:]:
            found[method_of(label, file)] += int(count)
    return found


def beside_rbspy(folder: Path) -> None:
    """Both sample one process. Lines are not compared: rbspy gives the last of each method."""
    with started(*rdoc(ruby_of("ruby33"), folder, turns=1000)) as target:
        let_run(target.pid, 1000)
        with recording(folder / "rdoc.jitlens", "--sampler", "bpf", "-p", target.pid):
            run(tool("rbspy") / "bin/rbspy", "record", "--silent", "-p", target.pid, "-r", 99,
                "-d", SECONDS_BESIDE_RBSPY, "-o", "collapsed", "-f", folder / "rbspy.txt",
                "--raw-file", folder / "rbspy.raw")
    both = [our_methods(folder / "rdoc.jitlens"), rbspy_methods(folder / "rbspy.txt")]
    hottest = {method for counts in both for method, _ in counts.most_common(20)}
    shares = {method: [100 * counts[method] / counts.total() for counts in both]
              for method in hottest}
    worst = max(hottest, key=lambda method: abs(shares[method][0] - shares[method][1]))
    print(f"\nrdoc on Ruby 3.3: {both[0].total()} samples, and {both[1].total()} by rbspy. Of "
          f"either's 20 hottest methods, the two differ most at {worst}: "
          f"{shares[worst][0]:.1f}% and {shares[worst][1]:.1f}%.")


def main(folder: Path) -> None:
    known_stacks()
    against_tracing(folder)
    if IS_ROOT:  # rbspy stops the process, so only bpf can run beside it
        beside_rbspy(folder)
