// Each function waits in one way for two minutes, in a worker, while the main event loop is idle.
const { execFileSync } = require("child_process");
const { readSync } = require("fs");
const { Worker, isMainThread, workerData } = require("worker_threads");

function onCell() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 120000);
}

function onChild() {
  execFileSync("sleep", ["120"]);
}

function onInput() {
  readSync(0, Buffer.alloc(1));
}

const jobs = [onCell, onChild, onInput];
if (isMainThread) for (const job of jobs.keys()) new Worker(__filename, { workerData: job });
else jobs[workerData]();
