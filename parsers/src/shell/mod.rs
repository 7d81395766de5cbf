//! The bash language: [`syntax`] reads a line, and the [`analyzer`] walks it with what is known of the
//! shell's [`state`], along every path at once.

mod analyzer;
mod arithmetic;
mod braces;
mod builtins;
mod command;
mod expand;
mod fields;
mod files;
mod flow;
mod functions;
mod globs;
mod leftovers;
mod limits;
mod loops;
mod nested;
mod parameters;
mod paths;
mod patterns;
mod planted;
mod redirects;
mod session;
mod silence;
mod state;
mod syntax;
#[cfg(test)]
mod tests;
mod values;
mod variables;

use crate::{Analysis, Surroundings};
use analyzer::Analyzer;
pub use leftovers::analyze_with_leftovers;
pub(crate) use paths::{is_within, normalize};
pub use session::{Earlier, Progress, RESERVED_PREFIX, analyze_after, command_names, progress};

/// Finds everything that `line` may do. What is not understood comes back as an effect, never an error.
pub fn analyze(line: &str, surroundings: &dyn Surroundings) -> Analysis {
    analyze_with(line, surroundings, |analyzer| analyzer.whole_line())
}

/// Whether `sh`, which may be dash, could do anything else with `line` than `analysis` says.
pub fn differs_in_sh(line: &str, analysis: &Analysis, surroundings: &dyn Surroundings) -> bool {
    let in_sh = analyze_with(line, surroundings, |analyzer| {
        analyzer.reader.dialect = syntax::Dialect::Posix;
        analyzer.whole_line();
    });
    in_sh != *analysis
}

fn analyze_with(line: &str, surroundings: &dyn Surroundings, walk: impl Fn(&mut Analyzer)) -> Analysis {
    let mut analyzer = Analyzer::new(line, surroundings);
    walk(&mut analyzer);
    if analyzer.files.trusted_too_much() {
        analyzer = Analyzer::new(line, surroundings);
        analyzer.files.distrusts_listings = true;
        walk(&mut analyzer);
    }
    analyzer.finish()
}
