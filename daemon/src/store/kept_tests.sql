-- The inline tests that a run's phase must leave as they are. Apart from `run_states`, since it can be large.
CREATE TABLE kept_tests (
    run INTEGER PRIMARY KEY REFERENCES runs,
    revision INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
