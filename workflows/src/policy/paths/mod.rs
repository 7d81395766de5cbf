//! Where a path leads, and what kind of place that is.

pub mod disposable;
pub mod files;
pub mod globs;
pub mod protected;
mod resolve;
pub mod secrets;
pub mod zones;
