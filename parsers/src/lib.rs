//! Turns bash text into effects: what a line reads, writes, destroys, runs or hides.
//!
//! [`shell`] reads the language and hands each simple command to [`programs`], which knows what that
//! program does with those words. Nothing here runs a command or touches a file.

#![forbid(unsafe_code)]

mod effects;
mod invocation;
pub mod pattern;
mod programs;
mod quoting;
mod scratch;
mod shell;
mod surroundings;

pub use effects::{Analysis, Command, Effect, EffectKind, Span, Target, Within, Word};
pub use programs::{Synonyms, without_version};
pub use quoting::{quote, split_words};
pub use scratch::TEMP_FOLDERS;
pub use shell::{
    Earlier, Progress, RESERVED_PREFIX, analyze, analyze_after, analyze_with_leftovers, command_names,
    differs_in_sh, progress,
};
pub use surroundings::Surroundings;
