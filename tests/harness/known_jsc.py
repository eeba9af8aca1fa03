"""Runs the generated JavaScript in Bun, or in WebKit's own shell."""

import shutil
from pathlib import Path

from harness import tool
from harness.made_js import generate

# The shell has none of Node's modules. Each file runs under its own name, in one global scope.
SHELL_MAIN = """\
globalThis.process = {
  argv: [0, 0, arguments[0]], cpuUsage: () => ({ user: 1e6 * $vm.currentCPUTime() })
};
globalThis.require = name => {
  if (name === 'fs') return { writeSync: (_, text) => print(text.trim()) };
  const module = {};
  (0, eval)(`(function (module) {${read(name)}\\n})//# sourceURL=${name}`)(module);
  return module.exports;
};
require('./main.cjs');
"""


def known_program(engine, folder):
    """Gives the functions and a command that lacks its milliseconds, and runs in the folder."""
    functions = generate(folder)
    if engine == "jsc":
        (Path(folder) / "shell.js").write_text(SHELL_MAIN)
        return functions, [shutil.which("jsc"), "--useDollarVM=1", "shell.js", "--"]
    return functions, [tool(engine) / "bin/bun", "main.cjs"]
