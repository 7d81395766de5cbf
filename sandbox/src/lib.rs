//! Landlock, seccomp and the broker.
