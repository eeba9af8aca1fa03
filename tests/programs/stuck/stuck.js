// stuck.js IDLE BUSY: two workers in a deadlock, so many with nothing to do, and so many that spin.
"use strict";
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");

/**
 * @param {Int32Array} locks
 * @param {number} first
 */
function take_both(locks, first) {
  Atomics.wait(locks, 1 - first, 1);
}

/**
 * @param {Int32Array} locks
 * @param {number} first
 */
function transfer(locks, first) {
  take_both(locks, first);
}

function spin() {
  for (;;);
}

function work() {
  spin();
}

if (isMainThread) {
  const locks = new Int32Array(new SharedArrayBuffer(8)).fill(1);
  const [idle, busy] = process.argv.slice(2).map(Number);
  const roles = [0, 1, ...Array(idle).fill("idle"), ...Array(busy).fill("busy")];
  let starting = roles.length;
  for (const role of roles) {
    new Worker(__filename, { workerData: { role, locks } }).on("message", () => {
      if (--starting === 0) console.log("ready");
    });
  }
  process.stdin.on("end", () => process.exit()).resume();
} else {
  parentPort?.postMessage("started");
  if (workerData.role === "busy") work();
  else if (workerData.role === "idle") parentPort?.on("message", () => {});
  else transfer(workerData.locks, workerData.role);
}
