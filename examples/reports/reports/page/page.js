const form = document.querySelector("form");
const problem = document.querySelector("[role=alert]");
const isActive = (job) => job.state === "queued" || job.state === "running";

// The key lasts until the form changes or is accepted, so a double click or a lost answer makes one job.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
let idempotencyKey = newKey();
form.oninput = () => (idempotencyKey = newKey());

class Refusal extends Error {}

async function call(path, options = {}) {
  const headers = { Authorization: `Bearer ${form.elements.key.value.trim()}`, ...options.headers };
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw new (response.status < 500 ? Refusal : Error)(detail);
}

const reportingErrors = (action) => (event) => {
  event.preventDefault();
  problem.textContent = "";
  action().catch((error) => (problem.textContent = error.message));
};

function show(card, job) {
  const percent = job.state === "running" && `${Math.round(job.progress * 100)}%`;
  const attempt = job.attempts > 1 && `attempt ${job.attempts}`;
  card.querySelector("h2").textContent = job.request.title;
  card.querySelector("progress").value = job.progress;
  card.querySelector("[role=status]").textContent = [job.state, percent, attempt, job.error].filter(Boolean).join(", ");
  card.querySelector("[name=cancel]").hidden = !isActive(job);
  card.querySelector("[name=retry]").hidden = job.state !== "failed";
  card.querySelector("[name=download]").hidden = job.state !== "succeeded";
}

// EventSource cannot send an Authorization header, so this reads the stream itself, and reconnects as that would.
async function follow(card, job) {
  show(card, job);
  while (isActive(job)) {
    try {
      const reader = (await call(`reports/${job.id}/events`)).body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
        const lines = (rest + chunk.value).split("\n");
        rest = lines.pop();
        for (const line of lines) if (line.startsWith("data:")) show(card, (job = JSON.parse(line.slice(5))));
      }
    } catch (error) {
      if (error instanceof Refusal) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

function addCard(job) {
  const card = document.querySelector("template").content.firstElementChild.cloneNode(true);
  const on = (name, action) => (card.querySelector(`[name=${name}]`).onclick = reportingErrors(action));
  const post = async (verb) => (await call(`reports/${job.id}/${verb}`, { method: "POST" })).json();
  on("cancel", async () => show(card, await post("cancel")));
  on("retry", async () => follow(card, await post("retry")));
  on("download", async () => {
    const href = URL.createObjectURL(await (await call(`reports/${job.id}/file`)).blob());
    Object.assign(document.createElement("a"), { href, download: `report-${job.request.period}.csv` }).click();
    URL.revokeObjectURL(href);
  });
  card.id = job.id;
  document.querySelector("main").prepend(card);
  return card;
}

form.onsubmit = reportingErrors(async () => {
  const response = await call("reports", {
    method: "POST",
    headers: { "Content-Type": "application/json", "Idempotency-Key": idempotencyKey },
    body: JSON.stringify({ title: form.elements.title.value, period: form.elements.period.value.trim() }),
  });
  const job = await response.json();
  idempotencyKey = newKey();
  if (!document.getElementById(job.id)) await follow(addCard(job), job);
});
