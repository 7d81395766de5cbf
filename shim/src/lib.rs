//! The hook and the wrapper shell.

pub mod hook;
