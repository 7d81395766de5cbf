//! Landlock, seccomp and the broker.

pub mod last_words;
