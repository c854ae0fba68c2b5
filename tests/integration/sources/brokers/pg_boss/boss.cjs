// Real pg-boss, driven by lines of JSON: [method, ...arguments]. Each gets one line in reply.
const { createInterface } = require("node:readline");
const { setTimeout } = require("node:timers/promises");

const [library, connectionString] = process.argv.slice(2);
const exported = require(library);
const boss = new (exported.PgBoss ?? exported)({ connectionString });
boss.on("error", () => {}); // Tests stop the database on purpose.

const sleep = ([job]) => setTimeout(job.data.seconds * 1000);

boss.start().then(async () => {
  for await (const line of createInterface({ input: process.stdin })) {
    const [method, ...rest] = JSON.parse(line);
    const result = await boss[method](...rest, ...(method === "work" ? [sleep] : []));
    console.log(JSON.stringify(result ?? null));
  }
  process.exit();
});
