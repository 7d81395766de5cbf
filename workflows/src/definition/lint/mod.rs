//! What can be wrong with a workflow whose keys and types are right.

pub mod flow;
pub mod names;
pub mod phases;
