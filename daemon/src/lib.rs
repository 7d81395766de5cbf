//! Runs, approvals, checks and the audit log.
