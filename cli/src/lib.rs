//! The `phasewall` command.
