// node send.js [COUNT] [SECONDS]: add jobs that each take that long.
const { Queue } = require("bullmq");
const { QUEUE, REDIS_URL } = require("./settings");

const [count = 1, seconds = 5] = process.argv.slice(2).map(Number);
const queue = new Queue(QUEUE, { connection: { url: REDIS_URL } });
const jobs = Array.from({ length: count }, () => ({ name: "email", data: { seconds } }));
queue.addBulk(jobs).finally(() => queue.close());
