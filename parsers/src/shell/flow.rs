//! Lists, pipelines, branches, subshells and functions.

use std::rc::Rc;

use super::analyzer::{Analyzer, Outcome, Scope};
use super::state::{Content, Definition, Open, State, Variable};
use super::syntax::ast::{Arm, Connective, Function, Node, Simple, Word};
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
    pub fn run(&mut self, node: &Node) -> Outcome {
        if !self.spend(0) {
            return Outcome::unknown();
        }
        let outcome = match node {
            Node::Simple(simple) => self.record(simple.span, |analyzer| analyzer.simple(simple)),
            Node::Test(words, span) => self.record(*span, |analyzer| analyzer.conditional(words)),
            Node::Arithmetic(expression) => {
                self.record(expression.span, |analyzer| analyzer.arithmetic(expression));
                Outcome::silent()
            }
            Node::Sequence(nodes) => self.sequence(nodes),
            Node::NextLine => Outcome::silent(),
            Node::AndOr(first, rest) => self.and_or(first, rest),
            Node::Pipeline(stages) => self.pipeline(stages),
            Node::Not(node) => {
                let outcome = self.run(node);
                Outcome { failed: outcome.failed.map(|failed| self.switch_to(failed)), ..outcome }
            }
            Node::Background(node) => {
                self.forks += 1;
                let output = self.subshell(|analyzer| analyzer.nested(node));
                self.forks -= 1;
                output.repeated().into()
            }
            Node::Subshell(node) => self.subshell(|analyzer| analyzer.nested(node)).into(),
            Node::Redirected(node, redirects, span) => {
                self.record(*span, |analyzer| analyzer.redirected(redirects, |analyzer| analyzer.run(node)))
            }
            Node::If(branches, otherwise) => self.branches(branches, otherwise),
            Node::While(condition, body) => self.while_loop(condition, body),
            Node::For(header, body) => self.for_loop(header, body),
            Node::Case(subject, arms) => self.case(subject, arms),
            Node::Function(function) => self.define(function),
        };
        if !self.traps.is_empty() {
            let earlier = self.trap_state.take();
            self.trap_state = self.gather(earlier);
        }
        outcome
    }

    /// Continues in `state`, and returns the one that it replaces.
    pub fn switch_to(&mut self, state: State) -> State {
        std::mem::replace(&mut self.state, state)
    }

    /// Runs a condition, stays on its successful side, and returns its output and its failing side.
    pub fn fork(&mut self, condition: &Node) -> (Stream, State) {
        let Outcome { output, failed } = self.run(condition);
        (output, failed.unwrap_or_else(|| self.state.clone()))
    }

    fn sequence(&mut self, nodes: &[Node]) -> Outcome {
        let mut last = Outcome::silent();
        for node in nodes {
            if matches!(node, Node::NextLine) {
                if let Some(aborted) = self.scope.aborted.take() {
                    last = self.settle(last).into();
                    self.resume_after(aborted);
                }
                continue;
            }
            let earlier = self.settle(last);
            last = self.run(node);
            last.output = earlier.followed_by(last.output);
        }
        last
    }

    /// A variable whose first assignment was skipped is taken to be unset, or no result of `$(( ))` could be used.
    fn resume_after(&mut self, mut aborted: State) {
        let skipped = Rc::make_mut(&mut aborted.variables);
        for name in self.state.variables.keys().filter(|name| self.surroundings.variable(name).is_none()) {
            skipped.entry(name.clone()).or_insert_with(|| Rc::new(Variable::holding(vec![Content::Unset])));
        }
        self.join(&aborted);
    }

    fn and_or(&mut self, first: &Node, rest: &[(Connective, Node)]) -> Outcome {
        let (mut output, mut failed) = self.fork(first);
        for (connective, node) in rest {
            let skipped = if *connective == Connective::And { failed } else { self.switch_to(failed) };
            let more;
            (more, failed) = self.fork(node);
            output = output.followed_by(if skipped.is_reachable { more.repeated() } else { more });
            if *connective == Connective::And {
                let work = failed.join(&skipped);
                self.spend(work);
            } else {
                self.join(&skipped);
            }
        }
        Outcome { output, failed: Some(failed) }
    }

    fn pipeline(&mut self, stages: &[Node]) -> Outcome {
        let Some((last, earlier)) = stages.split_last() else { return Outcome::silent() };
        let before = self.state.clone();
        self.forks += 1;
        for stage in stages.iter().skip(1) {
            if let Node::Simple(Simple { redirects, .. }) | Node::Redirected(_, redirects, _) = stage {
                self.check_inputs(redirects, 1);
            }
        }
        for stage in earlier {
            let output = self.captured(stage);
            self.state.open(0, Open::pipe(output));
        }
        // zsh, and bash with `lastpipe`, run the last stage in the shell itself.
        let outcome = self.run(last);
        let output = self.settle(outcome);
        self.forks -= 1;

        self.state.descriptors = Rc::clone(&before.descriptors);
        self.join(&before);
        output.into()
    }

    /// Runs `node` in a subshell whose output goes to a pipe.
    pub fn captured(&mut self, node: &Node) -> Stream {
        self.subshell(|analyzer| {
            if analyzer.state.descriptors.contains_key(&1) {
                analyzer.state.open(1, Open::inherited(1));
            }
            analyzer.nested(node)
        })
    }

    pub fn subshell(&mut self, walk: impl FnOnce(&mut Self) -> Outcome) -> Stream {
        let before = self.state.clone();
        let outer = std::mem::take(&mut self.scope);
        let output = walk(self).output;
        let inner = std::mem::replace(&mut self.scope, outer);
        self.state = before;
        if inner.has_stray_output {
            self.scope.has_stray_output = true;
            return output.scrambled();
        }
        if inner.may_stop || inner.aborted.is_some() { output.repeated() } else { output }
    }

    fn branches(&mut self, branches: &[(Node, Node)], otherwise: &Node) -> Outcome {
        let mut output = Stream::empty();
        let mut ends = None;
        for (condition, body) in branches {
            let (tested, failed) = self.fork(condition);
            output = output.followed_by(tested.repeated()).followed_by(self.optional(body));
            ends = self.gather(ends);
            self.state = failed;
        }
        output = output.followed_by(self.optional(otherwise));
        self.join_all(ends);
        output.into()
    }

    fn case(&mut self, subject: &Word, arms: &[Arm]) -> Outcome {
        self.record(subject.span, |analyzer| analyzer.expand_joined(subject));
        let mut output = Stream::empty();
        let mut ends = None;
        for arm in arms {
            for pattern in &arm.patterns {
                self.record(pattern.span, |analyzer| analyzer.expand_joined(pattern));
            }
            let unmatched = self.state.clone();
            output = output.followed_by(self.optional(&arm.body));
            if arm.falls_through {
                self.join(&unmatched);
            } else {
                ends = self.gather(ends);
                self.state = unmatched;
            }
        }
        self.join_all(ends);
        output.into()
    }

    /// Runs a body that the line may also skip.
    pub fn optional(&mut self, body: &Node) -> Stream {
        let outcome = self.nested(body);
        self.settle(outcome).repeated()
    }

    pub fn join_all(&mut self, states: Option<State>) {
        if let Some(states) = states {
            self.join(&states);
        }
    }

    fn define(&mut self, function: &Rc<Function>) -> Outcome {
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
