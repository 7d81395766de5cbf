//! The sizes past which a line is refused, each with the words that name it.

pub struct Limit {
    pub most: usize,
    pub refusal: &'static str,
}

pub const LENGTH: Limit = Limit { most: 1 << 20, refusal: "it is over the length limit of 1 MiB" };
pub const NESTING: Limit = Limit { most: 64, refusal: "it is over the nesting limit of 64 levels" };
pub const STAGES: Limit = Limit { most: 256, refusal: "a pipeline is over the limit of 256 stages" };
pub const TOKENS: Limit =
    Limit { most: 20_000, refusal: "it is over the limit of 20,000 commands and operators" };

/// Loops, braces, functions and variables multiply what a short line asks of the analysis. A unit is about
/// one byte copied.
pub const WORK: Limit =
    Limit { most: 48 << 20, refusal: "its loops, braces and expansions are over the work limit" };

/// The work charged for a command, word or other step, on top of its bytes.
pub const STEP: usize = 256;

/// How many values a variable, a word or the current folder may have before it counts as unknown.
pub const ALTERNATIVES: usize = 16;
