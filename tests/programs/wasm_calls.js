// wasm_calls.js MILLISECONDS ROUNDS MODULE...: drive > outer > callBack > inner > middle > leaf.
// With several modules it goes through them again and again, and lets each be freed after its turn.
const fs = require("fs");

const [milliseconds, rounds] = process.argv.slice(2, 4).map(Number);
const modules = process.argv.slice(4).map((path) => fs.readFileSync(path));

function cpuTime() {
  return process.cpuUsage().user / 1000;
}

function drive(bytes, duration) {
  function callBack(x) {
    return exports.inner(x, rounds) + 1;
  }
  const imports = { env: { call_back: callBack } };
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(bytes), imports);
  let x = 1;
  for (const end = cpuTime() + duration; cpuTime() < end; ) {
    for (let i = 0; i < 100; i++) x = exports.outer(x);
  }
  return x;
}

const turns = [
  function firstTurn(duration) {
    return drive(modules[0], duration) + 1;
  },
  function secondTurn(duration) {
    return drive(modules[1], duration) + 1;
  },
];

console.log(process.pid);
if (modules.length === 1) {
  drive(modules[0], milliseconds);
} else {
  const end = cpuTime() + milliseconds;
  (function next(turn) {
    turns[turn % 2](60);
    if (cpuTime() < end) setImmediate(() => (globalThis.gc(), next(turn + 1)));
  })(0);
}
