// The types move every line of the JavaScript that is made from this.
import { mixBits } from "./mix";

interface Job {
  seed: number;
  milliseconds: number;
}

function runJob(job: Job): number {
  let value = job.seed;
  for (const end = Date.now() + job.milliseconds; Date.now() < end; ) {
    value = mixBits(value, 100000); // the call
  }
  return value;
}

console.log(runJob({ seed: 1, milliseconds: 600 }), runJob.length);
