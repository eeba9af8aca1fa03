"""A generated PHP program whose every right stack is known."""

import re
from dataclasses import replace
from pathlib import Path

from harness import run, tool
from harness.known_calls import Form, KnownCalls

OPCACHE = ["-dopcache.enable_cli=1", "-dopcache.file_update_protection=0"]
MODES = {
    "plain": [],
    "opcache": [*OPCACHE, "-dopcache.jit=disable"],
    "tracing": [*OPCACHE, "-dopcache.jit_buffer_size=32M", "-dopcache.jit=tracing"],
    "function": [*OPCACHE, "-dopcache.jit_buffer_size=32M", "-dopcache.jit=function"],
}
MADE_KINDS = 7
MADE = "(function () {\n  for ($i = 0; $i < 300; $i++) $x = [$i];\n  leaf%d();\n})();\n"
BUILT_INS = ("md5", "preg_match", "array_map", "usort", "iterator_to_array", "Fiber::start")


def program_of(version, name, folder):
    """Debian's for the version "system"; else one from fetch-tool, linked into an open folder."""
    if version == "system":
        return Path("/usr/bin") / name
    if not (folder / version).exists():
        run("cp", "-al", tool(version), folder / version)
    return folder / version / "bin" / name


def php_command(version, mode, folder):
    """No ini file is read. From 8.5, OPcache is built in."""
    php = program_of(version, "php", folder)
    opcache = ["opcache"] if version == "system" else php.parents[1].glob("lib/php/*/*/opcache.so")
    return [php, "-n", *(f"-dzend_extension={path}" for path in opcache if MODES[mode]),
            *MODES[mode]]


def method(signature, name, call, tail="}} }}"):
    return Form(f"class C{{n}} {{{{ {signature} {{{{", "C{n}::" + name, call, tail)


class KnownPhp(KnownCalls):
    file_name = "known.php"
    head = "<?php\n"
    forms = [
        Form("function f{n}() {{", "f{n}", "f{n}();"),
        Form("function f{n}() {{", "f{n}", "array_map('f{n}', [0]);"),
        method("function run()", "run", "(new C{n})->run();"),
        Form("function g{n}() {{", "g{n}", "foreach (g{n}() as $_);", "yield 1; }}"),
        Form("function g{n}() {{", "g{n}", "foreach (relay(relay(g{n}())) as $_);", "yield 1; }}"),
        method("static function run()", "run", "C{n}::run();"),
        Form("$c{n} = function () {{", "{{closure}}{n}", "$GLOBALS['c{n}']();", "}};"),
        method("function __construct()", "__construct", "new C{n};"),
        method("function __get($_)", "__get", "(new C{n})->x;"),
        method("function __call($_, $__)", "__call", "(new C{n})->missing();"),
        method("function __destruct()", "__destruct", "$x = new C{n}; $x = 0;"),
        Form("function f{n}() {{", "f{n}", "try {{ f{n}(); }} catch (Exception) {{}}",
             "throw new Exception; }}"),
        Form("function 函数{n}() {{", "函数{n}", "$x = [0, 1]; usort($x, '函数{n}');",
             "return 0; }}"),
        Form("function f{n}() {{", "f{n}",  # 8.0 has no fibers, and a destructor may start none
             "try {{ (new Fiber('f{n}'))->start(); }} catch (Error) {{ f{n}(); }}"),
    ]
    work = ["for ($i = $x = 0; $i < 200; $i++) $x = ($x * 31 + $i) % 65521;",
            "for ($i = 0; $i < 100; $i++) $x = [$i, \"$i\"];",
            "$x = md5(str_pad('', 3000 + $i));",
            "preg_match('/(?:a|b)+c/', str_pad('', 300 + $i, 'ab') . 'c');"]
    # Included files and evals of one shape are compiled and freed in turn, at the same addresses.
    tail = ("function relay($generator) { yield from $generator; }\n"
            + "".join(f"function leaf{n}() {{ for ($i = 0; $i < 300; $i++) $x = [$i]; }}\n"
                      f"function eval{n}() {{ eval('{' '.join((MADE % n).split())}'); }}\n"
                      for n in range(MADE_KINDS))
            + """function make() { for ($n = 0; $n < KINDS; $n++) {
  include __DIR__ . "/made$n.php";
  "eval$n"();
} }
function cpu_time() {
  $use = getrusage();
  return $use['ru_utime.tv_sec'] + $use['ru_utime.tv_usec'] / 1e6;
}
echo "ready\\n";
while (cpu_time() < $argv[1]) { f0(); make(); }
""".replace("KINDS", str(MADE_KINDS)))

    def __init__(self, folder):
        super().__init__(folder)
        self.text = self.path.read_text(encoding="utf-8").splitlines()
        self.closures = {lines[0]: name for name, lines in self.bodies.items() if "{" in name}
        for number in range(MADE_KINDS):
            (Path(folder) / f"made{number}.php").write_text("<?php " + MADE % number)

    def fits(self, line, others, callee):
        if not line:
            return callee in (self.root, None) and (not callee or "{main}" in others)
        built_ins = [name for name in BUILT_INS if name in others]
        if callee is None:
            return all(name.split("::")[-1] + "(" in line for name in built_ins)
        # The call that only makes a generator comes before those of the relays.
        relays = line.count("relay(") if "relay" in others else 0
        if not relays and line.count("relay(") and "zend_generator_resume" in others:
            return False
        return (built_ins == [name for name in BUILT_INS if name.split("::")[-1] + "(" in line]
                or "Fiber" in line) and others.count("relay") == relays

    def kind_of_made(self, frame):
        """The number of the leaf that a frame's code must call, or None."""
        if found := re.search(r"made(\d)\.php$", frame.file or ""):
            return found[1]
        if found := re.search(r"known\.php\((\d+)\) : eval", frame.file or ""):
            return re.match(r"function eval(\d)", self.text[int(found[1]) - 1])[1]
        found = re.fullmatch(r"(?:leaf|eval)(\d)", frame.function)
        return found and found[1]

    def verdict_on(self, frames):
        names = [frame.function for frame in frames]
        scripts = [frame for frame in frames if frame.tier in ("interpreted", "optimised")]
        is_marked = any(name.startswith(("[gap:", "[incomplete:")) for name in names)
        if not scripts:
            is_running = "execute_ex" in names or any(" PHP " in name for name in names)
            return is_running and ("marked" if is_marked else "wrong")
        if is_marked:
            return "marked"
        if (scripts[0].function != "{main}" or "execute_ex" in names
                or len({self.kind_of_made(frame) for frame in scripts} - {None}) > 1):
            return "wrong"
        frames = [replace(frame, function=self.closures.get(frame.function_line))
                  if frame.function.startswith("{closure") and frame.file.endswith("known.php")
                  else frame for frame in frames]
        last = next(frame for frame in reversed(frames) if frame.tier == scripts[-1].tier)
        if last.line is None and last.function in self.bodies:  # as while an exception unwinds
            frames = frames[:frames.index(last)] + [replace(last, line=last.function_line)]
        return "right" if self.is_right(frames) else "wrong"
