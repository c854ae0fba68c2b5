CREATE TABLE jobs (
    id           uuid PRIMARY KEY,
    tenant       text NOT NULL,
    queue        text NOT NULL,
    request      jsonb NOT NULL,
    state        text NOT NULL DEFAULT 'queued'
                 CHECK (state IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')),
    steps_done   int NOT NULL DEFAULT 0,
    progress     float NOT NULL DEFAULT 0,
    attempts     int NOT NULL DEFAULT 0,
    max_attempts int NOT NULL,
    result       jsonb,
    error        text,
    next_id      uuid,                  -- the next of a periodic series

    -- The procrastinate job that stands for the next or current attempt.
    ticket       bigint UNIQUE REFERENCES procrastinate_jobs ON DELETE SET NULL,
    -- What the WorkerPools read. A held job is delayed, backing off or over its quota: no pod could start it.
    stage        text GENERATED ALWAYS AS
                 (CASE WHEN state = 'queued' AND ticket IS NULL THEN 'held' ELSE state END) STORED,
    worker       text,

    created_at   timestamptz NOT NULL DEFAULT now(),
    due_at       timestamptz NOT NULL,
    rank         timestamptz NOT NULL,  -- due_at, less the head start that its priority gives
    not_before   timestamptz NOT NULL,  -- due_at, or the end of a backoff
    admitted_at  timestamptz,
    started_at   timestamptz,
    heartbeat_at timestamptz,
    finished_at  timestamptz
);
CREATE INDEX ON jobs (tenant, queue, rank) WHERE stage = 'held';
CREATE INDEX ON jobs (stage, queue, tenant) WHERE stage IN ('queued', 'running', 'failed');
CREATE INDEX ON jobs (tenant, state, created_at);
CREATE INDEX ON jobs (finished_at) WHERE finished_at IS NOT NULL;

-- A job's file, in one part for each step. The key is fixed, so no retry can add a second copy.
CREATE TABLE parts (
    job_id  uuid REFERENCES jobs ON DELETE CASCADE,
    step    int,
    attempt int NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (job_id, step)
);

-- What the reports are about.
CREATE TABLE ledger (
    id          bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    tenant      text NOT NULL,
    day         date NOT NULL,
    description text NOT NULL,
    amount      numeric(12, 2) NOT NULL
);
CREATE INDEX ON ledger (tenant, day);
