// v8_churn.cjs MILLISECONDS, with --expose-gc: makes functions of one shape and frees them at once,
// so that each takes the place of an earlier one. viaN calls those whose number is N modulo 7.
const callers = Array.from({ length: 7 }, (_, n) =>
  new Function(`return function via${n}(f) { let x = 0; while (x < 150) x += f(4000); }`)(),
);
for (let n = 1000; process.cpuUsage().user < 1000 * process.argv[2]; n++) {
  callers[n % 7](
    new Function(`return function fresh${n}(count) {
      let sum = 0;
      for (let i = 0; i < count; i++) sum = (sum * 31 + i) % ${n};
      return sum < 0 ? 2 : 1;
    }`)(),
  );
  if (n % 3 === 0) globalThis.gc();
}
