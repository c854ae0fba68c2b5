// The rule: a child that exits is replaced, unless a shutdown has begun. From then on nothing is ever forked.
const cluster = require("node:cluster");
const { setting } = require("./settings");

const PROCESSES = setting("PROCESSES", 2);
const TIMEOUT_SECONDS = setting("WORKERPOOL_DRAIN_TIMEOUT_SECONDS", 10);
const MAX_CRASHES = 5;
const FIRST_BACKOFF_MS = 500;
const STEADY_MS = 60_000; // A child that ran for this long ends the run of crashes.

const children = new Set();
let shuttingDown = false;

function fork(earlierCrashes) {
  if (shuttingDown) return;
  const started = performance.now();
  const child = cluster.fork();
  children.add(child);
  child.on("message", (message) => message === "shutdown" && shutDown("a child asked"));
  child.on("error", (error) => console.error(`child ${child.process.pid}: ${error.message}`));
  child.on("exit", (code, signal) => {
    children.delete(child);
    const news = `child ${child.process.pid} exited (${signal ?? code})`;
    if (shuttingDown) {
      console.log(`${news}; not replacing it`);
      if (code !== 0) process.exitCode = 1;
      return exitIfDone();
    }
    const crashes = performance.now() - started < STEADY_MS ? earlierCrashes + 1 : 1;
    if (crashes >= MAX_CRASHES) {
      process.exitCode = 1;
      return shutDown(`${news}, in a crash loop`);
    }
    console.log(`${news}; replacing it`);
    setTimeout(fork, Math.random() * FIRST_BACKOFF_MS * 2 ** (crashes - 1), crashes);
  });
}

function shutDown(reason) {
  if (shuttingDown) return;
  shuttingDown = true;
  console.log(`shutting down: ${reason}`);
  // A message works on Windows too, and waits for a child that is still loading.
  for (const child of children) child.send("shutdown");
  setTimeout(killStragglers, TIMEOUT_SECONDS * 1000);
  exitIfDone();
}

function killStragglers() {
  console.error(`killing ${children.size} still running at the ${TIMEOUT_SECONDS} s timeout`);
  for (const child of children) child.process.kill("SIGKILL");
  process.exit(137);
}

function exitIfDone() {
  if (children.size === 0) process.exit();
}

for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => shutDown(signal));
for (let count = 0; count < PROCESSES; count++) fork(0);
