// The same server as server_aiohttp.py.
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");

const pem = fs.readFileSync(process.env.CERTIFICATE);
const server = require("node:https").createServer({ key: pem, cert: pem }, async (request, response) => {
  response.write(`${process.pid}\n`);
  while (request.url === "/slow" && !fs.existsSync("finish")) await sleep(10);
  response.end("done");
});
server.keepAliveTimeout = 600_000;
process.on("SIGTERM", () => server.close());
server.listen({ fd: 3 }, () => fs.writeFileSync(`started.${process.pid}.0`, ""));
