// What `make demo` profiles: JavaScript that warms up through V8's tiers and calls native code.
import { createHash } from "node:crypto";

/** @param {number} count */
function makeOrders(count) {
  return Array.from({ length: count }, (_, id) => ({
    id,
    customer: `customer-${(id * 7919) % 1000}`,
    cents: (id * 104729) % 50000,
  }));
}

/** @param {ReturnType<typeof makeOrders>} orders */
function totalByCustomer(orders) {
  /** @type {Map<string, number>} */
  const totals = new Map();
  for (const order of orders) {
    totals.set(order.customer, (totals.get(order.customer) ?? 0) + order.cents);
  }
  return [...totals].sort((a, b) => b[1] - a[1]);
}

/** @param {number} limit */
function countPrimes(limit) {
  let count = 0;
  for (let candidate = 2; candidate < limit; candidate++) {
    let divisor = 2;
    while (divisor * divisor <= candidate && candidate % divisor !== 0) divisor++;
    if (divisor * divisor > candidate) count++;
  }
  return count;
}

function handleRequest() {
  const orders = makeOrders(20000);
  const body = JSON.stringify({ orders, top: totalByCustomer(orders), primes: countPrimes(100000) });
  return createHash("sha256").update(body).digest("hex");
}

let requests = 0;
for (const end = Date.now() + 2000; Date.now() < end; requests++) handleRequest();
console.log(`handled ${requests} requests`);
