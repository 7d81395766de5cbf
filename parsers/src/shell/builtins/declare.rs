//! `export`, `declare`, `local`, `readonly` and `unset`.

use std::rc::Rc;

use super::Call;
use crate::invocation::{Arg, Value};
use crate::shell::analyzer::{Analyzer, Outcome};
use crate::shell::command::Declared;
use crate::shell::state::{Content, Definition, Variable};
use crate::shell::syntax::ast::Simple;
use crate::shell::syntax::is_name;
use crate::shell::variables::is_the_shells;
use crate::{EffectKind, Span};

impl Analyzer<'_> {
    /// Marks the arrays of a `declare -A`, whose keys are text, before those keys are expanded.
    pub fn prepare_declaration(&mut self, simple: &Simple) {
        let is_associative = |flags: &str| flags.starts_with('-') && flags.contains('A');
        let mut words = simple.words.iter().filter_map(|word| word.bare());
        if (words.next() != Some("local") || self.scope.locals.is_some()) && words.any(is_associative) {
            simple.declared.iter().for_each(|assignment| self.make_associative(&assignment.name));
        }
    }

    /// Bash refuses to convert an indexed array, which then still evaluates its subscripts.
    fn make_associative(&mut self, name: &str) {
        self.modes.has_associative_arrays = true;
        if !self.state.variables.contains_key(name) && !is_the_shells(name) {
            self.store(name, Variable { is_associative: true, ..Variable::holding(vec![Content::Unset]) });
        }
    }

    pub(super) fn declare(&mut self, call: &Call, declared: &Declared) -> Outcome {
        if call.has("fF") {
            return Outcome::unknown();
        }
        if (call.operands.is_empty() && declared.is_empty())
            || (call.has("p") && matches!(call.name, "declare" | "typeset"))
        {
            self.show_variables(call.operands, call.span);
            return Outcome::unknown();
        }
        if !call.has_only(if call.name == "export" { "n" } else { "Aagirx" }) {
            self.modes.has_aliased_variables = true;
            self.not_followed(call);
        }
        for arg in call.operands {
            self.declare_word(call, arg);
        }
        for (assignment, contents) in declared {
            self.declare_name(call, &assignment.name, contents, |analyzer| {
                analyzer.assign(assignment, contents.clone())
            });
        }
        Outcome::silent()
    }

    /// An argument that was not written as an assignment, though it may have expanded to one.
    fn declare_word(&mut self, call: &Call, arg: &Arg) {
        let (mut pieces, gap) = arg.value.clone().into_pieces();
        let first = pieces.first().cloned().unwrap_or_default();
        match first.split_once('=') {
            Some((name, start)) if is_name(name) && !arg.value.is_many() => {
                pieces.splice(..1, [start.to_owned()]);
                let value = if pieces.len() == 1 {
                    Value::text(start)
                } else {
                    Value::Unknown { pieces, gap, many: false }
                };
                let contents = [Content::Scalar(value.clone())];
                self.declare_name(call, name, &contents, |analyzer| {
                    analyzer.assign_value(name, value, arg.span)
                });
            }
            _ => match self.variable_name(&arg.value, arg.span) {
                Some(name) => self.declare_name(call, name, &[], |_| {}),
                None => self.modes.has_aliased_variables |= arg.value.as_text().is_some(),
            },
        }
    }

    fn declare_name(
        &mut self,
        call: &Call,
        name: &str,
        contents: &[Content],
        assign: impl FnOnce(&mut Self),
    ) {
        self.check_session_name(name, false, call.span);
        let before = self.state.clone();
        if call.has("A") {
            self.make_associative(name);
        }
        let mut variable = self.variable(name);
        // Given to an array, a string in parentheses is read again as its elements.
        let is_array =
            call.has("aA") || variable.contents.iter().any(|content| matches!(content, Content::Array(_)));
        for content in contents.iter().filter(|_| is_array || variable.is_associative) {
            if let Content::Scalar(value) = content {
                self.unproven(call.span, "gives an array a string, which bash may read as code");
                self.expand_again(value, call.span);
            }
        }
        let is_local = !call.has("g") && !matches!(call.name, "export" | "readonly");
        if let Some(locals) = self.scope.locals.as_mut().filter(|_| is_local) {
            locals.push(name.to_owned());
            variable.contents.retain(|content| *content != Content::Inherited);
            variable.add([Content::Unset]);
            variable.is_associative &= call.has("A");
        }
        if call.has("aA") && contents.is_empty() && variable.contents == [Content::Inherited] {
            variable.contents.clear();
        }
        if call.has("aA") && contents.is_empty() {
            variable.add([Content::Array(Vec::new())]);
        }
        variable.may_be_exported |= call.name == "export" || call.has("x");
        variable.may_be_integer |= call.has("i");
        self.store(name, variable);
        assign(self);
        if call.name == "readonly" || call.has("r") {
            self.store(name, Variable { may_be_read_only: true, ..self.variable(name) });
        }
        // `local` fails outside a function, and `export -n` hides the value from a new shell.
        if call.name == "local" && self.scope.locals.is_none() {
            self.join(&before);
        } else if call.has("n") {
            self.store(name, self.variable(name).join(&Variable::holding(vec![Content::Unset])));
        }
    }

    pub(super) fn show_variables(&mut self, names: &[Arg], span: Span) {
        let names: Vec<_> =
            names.iter().map(|name| self.variable_name(&name.value, name.span).map(str::to_owned)).collect();
        for name in if names.is_empty() { vec![None] } else { names } {
            self.blame(EffectKind::ReadsVariable(name), span, self.source(span));
        }
    }

    pub(super) fn unset(&mut self, call: &Call) -> Outcome {
        if !call.has_only("fv") {
            self.not_followed(call);
        }
        for arg in call.operands {
            let Some(name) = self.variable_name(&arg.value, arg.span) else { continue };
            if !call.has("v") && self.state.functions.contains_key(name) {
                Rc::make_mut(&mut self.state.functions)
                    .entry(name.to_owned())
                    .or_default()
                    .push(Definition(None));
            }
            if call.has("f") {
                continue;
            }
            let mut variable = self.variable(name);
            // Within a function, unsetting a caller's local uncovers whatever lay beneath it.
            if self.scope.locals.is_some() {
                variable.add([Content::Unset, Content::Scalar(Value::anything())]);
            } else if variable.may_be_read_only {
                variable.add([Content::Unset]);
            } else {
                variable = Variable::holding(vec![Content::Unset]);
            }
            // With no search path, bash looks for programs in the current folder.
            if name == "PATH" {
                variable.add([Content::Scalar(Value::text("."))]);
            }
            self.store(name, Variable { is_associative: false, ..variable });
        }
        Outcome::silent()
    }
}
