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
    detail TEXT,
    hash TEXT NOT NULL
) STRICT;
CREATE INDEX log_of_run ON log (run) WHERE run IS NOT NULL;
CREATE INDEX log_of_objections ON log (verdict) WHERE verdict <> 'pass';

-- One row. With it, cutting off either end of the log shows.
CREATE TABLE log_ends (
    pruned_id INTEGER NOT NULL,
    pruned_hash TEXT NOT NULL,
    last_id INTEGER NOT NULL,
    last_hash TEXT NOT NULL,
    -- The last entry that a collector has taken.
    exported_id INTEGER NOT NULL
) STRICT;
INSERT INTO log_ends VALUES (0, '', 0, '', 0);
