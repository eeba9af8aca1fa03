"""The table of an interpreter's known stacks: a row for each build, and a column for each way."""

from collections.abc import Callable

from harness.known_python import Verdict
from harness.live import IS_ROOT

WAYS = [(is_attached, is_root) for is_root in ([True, False] if IS_ROOT else [False])
        for is_attached in (False, True)]


def print_head(runtime: str) -> None:
    print("Percent right / percent wrong with no mark, of the samples in a generated program.\n")
    print(f"| {runtime} |", " | ".join(
        f"{'root' if is_root else 'user'}, {'attached' if is_attached else 'launched'}"
        for is_attached, is_root in WAYS), "|\n|---|" + "--:|" * len(WAYS))


def print_row(build: str, judge: Callable[[bool, bool], Verdict]) -> None:
    """The judge is told whether to attach, and whether to run as root."""
    print(f"| {build} |", " | ".join(
        f"{100 * each.right / each.total:.1f} / {100 * each.wrong / each.total:.2f}"
        for each in (judge(*way) for way in WAYS)), "|", flush=True)
