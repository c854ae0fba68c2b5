// Each line of input is a JSON array: a method of Queue and its arguments. A line of output says that it is done.
const { createInterface } = require("node:readline");

const { REDIS_URL, QUEUE, LIBRARY = "bullmq", PREFIX = "bull" } = process.env;
const queue =
  LIBRARY === "bull"
    ? new (require("bull"))(QUEUE, REDIS_URL, { prefix: PREFIX })
    : new (require(LIBRARY).Queue)(QUEUE, { connection: { url: REDIS_URL }, prefix: PREFIX });
queue.on("error", (error) => console.error(error.message));

(async () => {
  for await (const line of createInterface({ input: process.stdin })) {
    const [method, ...parameters] = JSON.parse(line);
    if (method === "add" && LIBRARY !== "bull") parameters.unshift("job");
    console.log(JSON.stringify((await queue[method](...parameters))?.id ?? null));
  }
  process.exit(0);
})();
