function leaf() {
  let sum = 0;
  for (let i = 0; i < 100000; i++) sum += i % 7;
  return sum;
}

function middle() {
  return leaf() + 1;
}

function outer() {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < 3e6) middle();
}

outer();
