//! Lines for a host that carries its shell's state from call to call, and never shows that state.
//!
//! Each line is read as if its shell were new, so none may leave behind what would change a later one.

use super::analyzer::Analyzer;
use super::state::{Content, Variable};
use crate::{Analysis, Span, Surroundings, programs};

/// The reading of a line relies on these, though no table lists them.
const RELIED_ON: [&str; 5] = ["CDPATH", "IFS", "LOGNAME", "USER", "path"];

/// As [`super::analyze`], for a line whose variables, functions and options outlive it unseen.
pub fn analyze_with_leftovers(line: &str, surroundings: &dyn Surroundings) -> Analysis {
    super::analyze_with(line, surroundings, |analyzer| {
        analyzer.whole_line();
        if let Some(leftover) = analyzer.leftover() {
            let span = Span { start: 0, end: line.len() };
            let why = format!("leaves {leftover} in a shell that keeps it; put the line in `( … )`");
            analyzer.record(span, |analyzer| analyzer.unproven(span, &why));
        }
    })
}

impl Analyzer<'_> {
    fn leftover(&self) -> Option<String> {
        let matters = |name: &str, variable: &Variable| {
            let is_changed = variable.contents.iter().any(|content| *content != Content::Inherited);
            variable.may_be_integer
                || variable.may_be_read_only
                || variable.is_associative
                || (is_changed && RELIED_ON.contains(&name))
                || ((is_changed || variable.may_be_exported)
                    && programs::may_be_heeded(name, variable.may_be_exported))
        };
        let variable = self.state.variables.iter().find(|(name, variable)| matters(name, variable));
        let function = || self.state.functions.keys().next().map(|name| format!("the function {name}"));
        let has_option = self.state.variables.contains_key("-") || self.modes.has_aliased_variables;
        let option = || has_option.then(|| "an option".to_owned());
        variable.map(|(name, _)| format!("the variable {name}")).or_else(function).or_else(option)
    }
}
