const { hostname } = require("node:os");
const { setTimeout: sleep } = require("node:timers/promises");
const { Worker } = require("bullmq");
const { QUEUE, REDIS_URL, setting } = require("./settings");

// Your work goes here.
async function handle(job) {
  console.log(`child ${process.pid} started job ${job.id}`);
  await sleep(job.data.seconds * 1000);
  console.log(`child ${process.pid} finished job ${job.id}`);
}

const worker = new Worker(QUEUE, handle, {
  connection: { url: REDIS_URL },
  concurrency: setting("CONCURRENCY", 1),
  // BullMQ writes this on each job that it takes, which tells the operator which pods are busy.
  name: process.env.POD_NAME ?? hostname(),
  removeOnComplete: { count: 1000 },
});
worker.on("ready", () => console.log(`child ${process.pid} is ready`));
worker.on("error", (error) => console.error(`child ${process.pid}: ${error.message || error.code}`));

const held = new Set();
worker.on("active", (job) => held.add(job.id));
for (const event of ["completed", "failed"]) worker.on(event, (job) => held.delete(job?.id));

// While Redis is down close() never returns, which would keep an idle pod for the whole drain timeout.
async function idleForAWhile() {
  do await sleep(5000);
  while (held.size > 0);
}

// BullMQ has no handler of its own. close() takes no more jobs and waits for those that run.
async function drain() {
  console.log(`child ${process.pid} is draining`);
  await Promise.race([worker.close(), idleForAWhile()]);
  process.exit(0);
}

process.on("message", (message) => message === "shutdown" && drain());
// Ctrl-C reaches the children as well. The primary decides, and tells all of them.
for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => process.send("shutdown"));
