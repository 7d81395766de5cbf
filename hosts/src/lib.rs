//! One module for each agent host.

mod surroundings;

pub use surroundings::Machine;
