//! A command that fails prints nothing, and then `"$(mktemp)name"` is a file in the project.

use super::analyzer::Analyzer;
use super::syntax::ast::Node;
use crate::Target;
use crate::invocation::{Arg, Value};

/// Wherever the output of one of these is known, it is sure to come.
const DEPENDABLE: [&str; 13] = [
    ":", "basename", "cat", "cd", "dirname", "echo", "git", "mktemp", "printf", "pwd", "readlink",
    "realpath", "true",
];

impl Analyzer<'_> {
    /// What `$( … )` may give.
    pub fn substitutes(&mut self, body: &Node) -> Vec<Value> {
        let doubts = self.possible_silences;
        let value = self.substitute(body).substituted();
        let may_be_empty = match &value {
            Value::Text(_) | Value::Paths { target: Target::Path(_), .. } => doubts != self.possible_silences,
            Value::Paths { target: Target::Glob(_), .. } => true,
            // The others are never taken to be there.
            _ => false,
        };
        let empty = Some(Value::text("")).filter(|empty| may_be_empty && *empty != value);
        std::iter::once(value).chain(empty).collect()
    }

    pub fn note_possible_silence(&mut self, name: &Arg) {
        let is_set = |name: &str| self.state.variables.contains_key(name);
        let moves_scratch = is_set("TMPDIR");
        let lacks_programs = |path: &Value| {
            path.as_text().is_some_and(|path| !path.split(':').any(|folder| folder == "/usr/bin"))
        };
        let may_be_missing = is_set("PATH")
            && self.scalars("PATH").iter().any(|path| path.as_ref().is_none_or(lacks_programs));
        let is_dependable = name
            .value
            .as_text()
            .is_some_and(|name| DEPENDABLE.contains(&name) && !(name == "mktemp" && moves_scratch));
        self.possible_silences += usize::from(may_be_missing || !is_dependable);
    }
}
