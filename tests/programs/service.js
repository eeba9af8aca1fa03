// Says that it is ready, and then works until it is killed or its milliseconds of CPU time are used.
function leaf(x) {
  for (let i = 0; i < 20000; i++) x = (Math.imul(x, 1103515245) + 12345) ^ (x >>> 7);
  return x;
}
function middle(x) {
  for (let i = 0; i < 10; i++) x = leaf(x + i) + 1;
  return x;
}
function outer(x) {
  return middle(x) + 1;
}
process.stdout.write("ready\n");
const start = process.cpuUsage();
for (let x = 1; process.cpuUsage(start).user < process.argv[2] * 1000; ) x = outer(x);
setTimeout(() => {}, 200); // code that was compiled last has yet to be read
