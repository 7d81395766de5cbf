//! The state machine.

use serde::{Deserialize, Serialize};

/// What kind of step a run took.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Move {
    Entered,
    Interrupted,
    Forked,
    /// Holds the branch's name. Other branches are still open.
    BranchFinished(String),
    Joined,
    Invoked,
    /// An invoked workflow ended, and its parent went on.
    Returned,
}
