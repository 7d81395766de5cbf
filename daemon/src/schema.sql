CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    live INTEGER NOT NULL,
    charter TEXT NOT NULL
) STRICT;
CREATE INDEX live_runs ON runs (id) WHERE live;

-- Apart from `runs`, so that a change rewrites no workflow text.
CREATE TABLE run_states (
    run INTEGER PRIMARY KEY REFERENCES runs,
    state TEXT NOT NULL
) STRICT;

CREATE TABLE log (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    kind TEXT NOT NULL,
    run INTEGER,
    workflow TEXT,
    workflow_hash TEXT,
    phase TEXT,
    host TEXT,
    session TEXT,
    subagent TEXT,
    cwd TEXT,
    tool TEXT,
    command TEXT,
    verdict TEXT,
    code TEXT,
    reason TEXT,
    detail TEXT
) STRICT;
