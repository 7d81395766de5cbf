//! The policy: a call and a phase in, a verdict out.

mod situation;

pub use situation::{Phase, Places, Situation, Tally};

use crate::Facts;
use crate::call::Call;
use crate::definition::Rules;
use crate::verdict::{Footprint, Verdict};

pub fn judge(_call: &Call, _situation: &Situation, _facts: &dyn Facts) -> (Verdict, Footprint) {
    (Verdict::default(), Footprint::default())
}

/// The rules of a run that is in a final state or waits at a gate.
pub fn read_only_rules() -> Rules {
    let tools = ["Read", "Grep", "Glob"].map(String::from).to_vec();
    Rules { allowed_tools: Some(tools), ..Rules::default() }
}

/// What a phase allows, as a denial lists it: "Read", "Grep", "read-only commands".
pub fn allowed(phase: &Phase) -> Vec<String> {
    phase.rules.allowed_tools.clone().unwrap_or_default()
}
