"""PHP's frames on known stacks, in each version and with each kind of compilation."""

from pathlib import Path

from harness.known_calls import print_table
from harness.known_php import MODES, KnownPhp, php_command
from harness.live import ordinary_user

VERSIONS = ["system", "php80", "php81", "php85"]
SECONDS = 2


def main(_: Path) -> None:
    with ordinary_user() as (folder, _drop):
        program = KnownPhp(folder)
        print_table("PHP", ((f"{version}, {mode}", program,
                             [*php_command(version, mode, folder), program.path, SECONDS])
                            for version in VERSIONS for mode in MODES))
