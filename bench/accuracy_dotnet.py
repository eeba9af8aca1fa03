""".NET's frames and lines: on a generated program, and on the compilers of C# and F#."""

from collections.abc import Iterator
from pathlib import Path

from harness import record, report
from harness.known_calls import print_table
from harness.known_dotnet import KnownDotnet
from harness.known_python import read_stacks
from harness.live import ordinary_user
from harness.runtimes import csc_command, fsc_command

SECONDS_OF_KNOWN = 3
BUILDS = {"10, separate PDB": ("dotnet", ["-debug:portable"]),
          "10, embedded PDB": ("dotnet", ["-debug:embedded"]),
          "10, debug build": ("dotnet", ["-debug:portable", "-optimize-"]),
          "10.0.0, separate PDB": ("dotnet-10.0.0", ["-debug:portable"])}


def known_programs() -> Iterator[tuple[str, KnownDotnet, list[object]]]:
    for title, (release, flags) in BUILDS.items():
        with ordinary_user() as (folder, _):
            known = KnownDotnet(folder, *flags, release=release)
            yield title, known, known.command(SECONDS_OF_KNOWN)


def describe(title: str, profile: Path, with_pdb: str) -> None:
    """Functions whose names begin with with_pdb should have lines."""
    whole = unnamed = frames_seen = with_line = 0
    for frames, count in read_stacks(profile):
        whole += count * (not frames[0].function.startswith(("[incomplete", "[not")))
        unnamed += count * any(frame.function.startswith("[jit") or ".dll " in frame.function
                               for frame in frames)
        lines = [frame.line for frame in frames if frame.function.startswith(with_pdb)]
        frames_seen += count * len(lines)
        with_line += count * sum(map(bool, lines))
    samples = report(profile)["samples"]
    lines_text = f" {with_line / frames_seen:.2%} of its own frames have a line." * bool(with_line)
    print(f"{title}: of {samples} samples, {whole / samples:.2%} are whole and "
          f"{unnamed / samples:.2%} have an unnamed managed frame.{lines_text}")


def main(folder: Path) -> None:
    print_table(".NET", known_programs())
    print()
    source = KnownDotnet(folder).path
    describe("csc, which has no PDB", record(folder, *csc_command(source, folder, "-unsafe")),
             "Microsoft.CodeAnalysis.")
    describe("fsc", record(folder, *fsc_command(folder)), "FSharp.Compiler.")
