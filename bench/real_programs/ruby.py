"""A real Ruby program to time: rdoc, on a part of the standard library."""

from pathlib import Path

from harness import run, tool
from harness.known_ruby import SYSTEM_RUBY

SOURCES = ["optparse.rb", "set.rb", "net", "uri"]
SCRIPT = ('require "rdoc/rdoc"; output, turns, *sources = ARGV; turns.to_i.times { '
          'RDoc::RDoc.new.document(["--quiet", "--force-output", "--force-update", '
          '"--op", output, *sources]); FileUtils.rm_r(output) }')


def rdoc(ruby: Path, folder: Path, turns: int = 1, flags: tuple[str, ...] = ()) -> list[str]:
    library = Path(run(ruby, "-e", "print RbConfig::CONFIG['rubylibdir']").stdout)
    return [str(ruby), *flags, "-e", SCRIPT, str(folder / "rdoc"), str(turns),
            *(str(library / name) for name in SOURCES if (library / name).exists())]


def programs(folder: Path) -> list[tuple[str, list[str]]]:
    return [("rdoc on Ruby 3.1", rdoc(SYSTEM_RUBY, folder)),
            ("rdoc on Ruby 3.4 with YJIT",
             rdoc(tool("ruby34") / "bin/ruby", folder, flags=("--yjit",)))]
