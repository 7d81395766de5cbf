//! The hook and the wrapper shell.

pub mod confine;
pub mod hook;
pub mod shell;
mod typed;
