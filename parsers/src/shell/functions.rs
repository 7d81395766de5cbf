//! Code that runs later than it is written: functions and traps.

use std::rc::Rc;

use super::analyzer::{Analyzer, Outcome, Scope};
use super::state::{Content, Definition, Variable};
use super::syntax::ast::{Function, Node};
use crate::invocation::{Gap, Stream, Value};
use crate::{EffectKind, Span};

/// Functions that a shell calls by itself, or whose arguments it reads in a special way.
const SPECIAL_FUNCTIONS: [&str; 8] = [
    "chpwd",
    "command_not_found_handle",
    "command_not_found_handler",
    "declare",
    "export",
    "local",
    "readonly",
    "typeset",
];

impl Analyzer<'_> {
    pub fn define(&mut self, function: &Rc<Function>) -> Outcome {
        self.check_session_name(&function.name, true, function.span);
        if SPECIAL_FUNCTIONS.contains(&function.name.as_str()) || function.name.starts_with("TRAP") {
            self.record(function.span, |analyzer| {
                analyzer.unproven(function.span, "defines a function that the shell treats specially");
            });
        }
        self.spend(self.state.functions.len() * size_of::<Function>());
        let definition = Definition(Some(Rc::clone(function)));
        Rc::make_mut(&mut self.state.functions).insert(function.name.clone(), vec![definition]);
        self.uncalled.push(Rc::clone(function));
        self.sure_success(Stream::empty())
    }

    pub fn call(&mut self, function: &Rc<Function>, parameters: Vec<Value>) -> Outcome {
        if let Some((_, forks)) = self.calls.iter().find(|(running, _)| Rc::ptr_eq(running, function)) {
            let kind = if self.forks > forks + 1 {
                EffectKind::Irreversible("starts processes without end".to_owned())
            } else {
                EffectKind::Unproven("calls itself".to_owned())
            };
            self.blame(kind, function.span, &function.name);
            return Outcome::unknown();
        }
        self.spend(self.uncalled.len());
        self.uncalled.retain(|uncalled| !Rc::ptr_eq(uncalled, function));
        self.calls.push((Rc::clone(function), self.forks));
        let before = self.state.clone();
        let outer =
            std::mem::replace(&mut self.scope, Scope { locals: Some(Vec::new()), ..Scope::default() });
        self.store("@", Variable::holding(vec![Content::Array(parameters)]));
        let mut outcome = self.nested(&function.body);
        let inner = std::mem::replace(&mut self.scope, outer);
        self.calls.pop();
        self.scope.has_stray_output |= inner.has_stray_output;

        if inner.may_stop {
            self.scope.may_stop = true;
            outcome = self.settle(outcome).repeated().into();
        }
        if let Some(mut aborted) = inner.aborted {
            aborted.join(&before);
            let returning = self.switch_to(aborted);
            self.may_abort();
            self.state = returning;
        }
        let output = self.settle(outcome);
        self.join_all(inner.jumped);
        self.restore("@", &before);
        for name in inner.locals.unwrap_or_default() {
            self.restore_or_keep(&name, &before);
        }
        // In zsh a `break` within a function leaves the caller's loop.
        if inner.may_stop && self.scope.loops > 0 {
            self.may_jump();
        }
        output.into()
    }

    pub fn may_jump(&mut self) {
        let jumped = self.scope.jumped.take();
        self.scope.jumped = self.gather(jumped);
        self.scope.may_stop = true;
    }

    pub fn set_trap(&mut self, code: &str, span: Span) {
        let read = self.reader.script(code, Some(span));
        let trap = self.accept(read).map(|node| (node, span));
        self.traps.extend(trap);
    }

    /// Reads the traps, and the functions that nothing called.
    pub fn run_leftovers(&mut self) {
        self.state.is_reachable = true;
        while self.spend(0) {
            if let Some((code, span)) = self.traps.pop() {
                self.join_all(self.trap_state.clone());
                self.run_trap(&code, span);
            } else if let Some(function) = self.uncalled.pop() {
                let unknown = vec![Value::opaque(Gap::Anything, true)];
                self.record(function.span, |analyzer| {
                    analyzer.subshell(|analyzer| analyzer.call(&function, unknown))
                });
            } else {
                break;
            }
        }
    }

    /// A trap can run between any two commands, so it must leave the shell as it found it.
    fn run_trap(&mut self, code: &Node, span: Span) {
        let before = self.state.clone();
        let outcome = self.nested(code);
        self.settle(outcome);
        let mut after = self.switch_to(before.clone());
        after.join(&before);
        let changes =
            |(name, variable): (&String, &Rc<Variable>)| after.variables.get(name) != Some(variable);
        if after.folders != before.folders
            || after.functions != before.functions
            || before.variables.iter().any(changes)
        {
            self.record(span, |analyzer| {
                analyzer.unproven(span, "changes the shell at a moment that cannot be foreseen")
            });
        }
    }
}
