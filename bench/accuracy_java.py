"""HotSpot's frames in every JDK that is known: on a generated program, and on javac."""

from collections.abc import Iterator
from pathlib import Path

from harness import folded, has_user_stack, record, share, total
from harness.known_calls import print_table
from harness.known_java import KnownJava
from harness.live import ordinary_user
from harness.runtimes import is_java_name, javac_command, jdk, shared_copy

VERSIONS = [8, 11, 17, 21, 25]
UNMOVABLE_VERSIONS = [26, 27]  # they run only where they were fetched, so not for another user
SECONDS_OF_KNOWN = 3


def known_programs(versions: list[int]) -> Iterator[tuple[str, KnownJava, list[object]]]:
    for version in versions:
        with ordinary_user() as (folder, _):
            known = KnownJava(folder)
            java = shared_copy(jdk(version), folder) / "bin/java"
            yield str(version), known, known.command(java, SECONDS_OF_KNOWN)


def main(folder: Path) -> None:
    print_table("JDK", known_programs(VERSIONS))
    print()
    print_table("JDK", known_programs(UNMOVABLE_VERSIONS), as_others=False)
    print()
    for version in (8, 27):
        stacks = folded(record(folder, *javac_command(version, folder)))
        whole = share(stacks, lambda s: s.is_whole, has_user_stack)
        named = share(stacks, lambda s: all(map(is_java_name, s.frames)))
        print(f"javac {version}: of {total(stacks)} samples, {whole:.2%} are whole, and "
              f"{named:.2%} have every Java frame named.")
