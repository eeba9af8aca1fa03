"""Real programs for PHP and LuaJIT, to be timed with and without a recording."""

from pathlib import Path

from harness import PROGRAMS
from harness.known_php import MODES


def programs(_: Path) -> list[tuple[str, list[str]]]:
    sources = 5 * sorted(map(str, Path("/usr/share/php/PhpParser").rglob("*.php")))
    parse = ["/usr/bin/php-parse", "-p", "-N", *sources]
    return [("PHP-Parser", ["php", *parse]),
            ("PHP-Parser, with the JIT", ["php", *MODES["tracing"], *parse]),
            ("dkjson on LuaJIT", ["luajit", str(PROGRAMS / "lua_json.lua"), "1200"])]
