// node busy.js [kill]: spends about 400 ms of CPU time in outer, middle, leaf.
function leaf(seed) {
  let value = seed;
  for (let i = 0; i < 20000; i++) value = (Math.imul(value, 1103515245) + 12345) ^ (value >>> 7);
  return value & 0xffff;
}

function middle(seed) {
  return leaf(seed) + 1;
}

function outer() {
  const start = process.cpuUsage();
  let value = 1;
  while (process.cpuUsage(start).user < 400000) {
    for (let i = 0; i < 50; i++) value = middle(value);
  }
}

outer();
console.log(process.pid);
if (process.argv[2] === "kill") process.kill(process.pid, "SIGKILL");
setTimeout(() => {}, 200); // code that was compiled last has yet to be read
