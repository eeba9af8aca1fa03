// recompile.js SECONDS [BUSY_SHARE]: keeps compiling new functions, runs each until it is hot,
// and drops it. It sleeps for the rest of the time.
'use strict';
const end = Date.now() + 1000 * Number(process.argv[2]);
const busyShare = Number(process.argv[3] ?? 1);
const sleeper = new Int32Array(new SharedArrayBuffer(4));

for (let generation = 0; Date.now() < end; generation++) {
  const start = performance.now();
  const fresh = new Function(`return function generation${generation}(n) {
    let sum = ${generation};
    for (let i = 0; i < n; i++) sum = (sum * 31 + i) % ${1009 + generation};
    return sum;
  }`)();
  for (let call = 0; call < 300; call++) fresh(1000);
  Atomics.wait(sleeper, 0, 0, (performance.now() - start) * (1 / busyShare - 1));
}
