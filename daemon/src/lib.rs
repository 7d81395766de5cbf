//! Runs, approvals, checks and the audit log.

pub mod disk;
pub mod settings;

pub mod library;
pub mod trust;
