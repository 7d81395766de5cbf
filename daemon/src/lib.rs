//! Runs, approvals, checks and the audit log.
//!
//! [`server`] reads requests and hands them to [`service`], which keeps each [`run`] in the [`store`].
//! The public modules read the user's files, and serve the command line too.

#![forbid(unsafe_code)]

mod aside;
pub mod audit;
mod check;
pub mod disk;
pub mod git;
pub mod library;
pub mod places;
mod run;
mod server;
mod service;
pub mod settings;
mod store;
pub mod trust;

pub use run::load_bundle;
pub use server::{DaemonError, Lock, Options, decode, serve};
pub use store::{Archive, PastRun, Repaired, StoreError, repair};
