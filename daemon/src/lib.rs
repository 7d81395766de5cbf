//! Runs, approvals, checks and the audit log.

pub mod disk;
pub mod settings;
