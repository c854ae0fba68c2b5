// A worker on the package in LIBRARY. It keeps the same log as examples/worker, and its jobs can be ended the same way.
const { hostname } = require("node:os");
const { setTimeout: sleep } = require("node:timers/promises");
const Redis = require("ioredis");

const { REDIS_URL, QUEUE, LIBRARY = "bullmq", CONCURRENCY = "1", VERSION = "1", POD = hostname() } = process.env;
const concurrency = Number(CONCURRENCY);
const redis = new Redis(REDIS_URL);
const record = (event, job = "") => redis.xadd(`${QUEUE}:log`, "*", "event", event, "job", job, "pod", POD, "version", VERSION);

async function perform({ id, data }) {
  await record("start", id);
  const deadline = Date.now() + data.seconds * 1000;
  while (Date.now() < deadline && !(await redis.exists(`${QUEUE}:finish:${id}`))) {
    await sleep(Math.min(500, deadline - Date.now()));
  }
  await record("end", id);
  if (data.fails) throw new Error("as asked");
  return "x".repeat(data.returns ?? 0);
}

let worker;
if (LIBRARY === "bull") {
  worker = new (require("bull"))(QUEUE, REDIS_URL);
  worker.process(concurrency, perform);
} else {
  const name = process.env.UNNAMED ? undefined : POD;
  worker = new (require(LIBRARY).Worker)(QUEUE, perform, { connection: { url: REDIS_URL }, concurrency, name });
}
worker.on("error", (error) => console.error(error.message));

process.once("SIGTERM", async () => {
  await Promise.all([worker.close(), record("sigterm")]);
  process.exit(0);
});
record("ready");
