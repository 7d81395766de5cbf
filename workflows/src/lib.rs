//! The workflow file, its state machine and the policy.
