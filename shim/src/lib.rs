//! The hook and the wrapper shell.
