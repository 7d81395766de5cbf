//! Drives the real binaries from outside, each test in a throwaway home and project.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

mod audit;
mod authoring;
mod built_in;
mod clients;
mod controls;
mod corpus;
mod docs;
mod executor;
#[cfg(target_os = "linux")]
mod hardened;
mod hook;
mod host_payloads;
mod installing;
mod mcp;
mod packaging;
mod plugin;
mod policy;
mod real_hosts;
mod resilience;
mod runs;
mod scratch;
mod stand_ins;
mod statewright;
mod world;
mod wrapper;
