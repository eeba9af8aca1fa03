// Two phases, each of a fixed CPU time: scrambleAll -> scramble, then countPrimes.
function scramble(x) {
  for (let i = 0; i < 20000; i++) x = (Math.imul(x, 1103515245) + 12345) ^ (x >>> 7);
  return x & 0xffff;
}

function scrambleAll(x) {
  for (let i = 0; i < 50; i++) x = scramble(x + i);
  return x;
}

function countPrimes() {
  let count = 0;
  for (let n = 3; n < 60000; n += 2) {
    let divisor = 3;
    while (divisor * divisor <= n && n % divisor) divisor += 2;
    if (divisor * divisor > n) count++;
  }
  return count;
}

function runFor(milliseconds, work) {
  const start = process.cpuUsage();
  let result = 1;
  while (process.cpuUsage(start).user < milliseconds * 1000) result = work(result);
  return result;
}

console.log(runFor(900, scrambleAll), runFor(400, countPrimes));
