//! The workflow file, its state machine, and the policy that turns a call and a phase into a verdict.
//!
//! Nothing here touches the machine: facts about files come in through [`Facts`].

#![forbid(unsafe_code)]

pub mod call;
pub mod classes;
mod codes;
pub mod definition;
mod facts;
pub mod graph;
pub mod machine;
pub mod policy;
pub mod settings;
pub mod verdict;
pub mod yaml;

pub use facts::{Facts, FileKind};
