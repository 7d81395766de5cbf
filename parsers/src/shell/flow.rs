//! Lists, pipelines, branches and subshells.

use std::rc::Rc;

use super::analyzer::{Analyzer, Outcome};
use super::state::{Content, Open, State, Variable};
use super::syntax::ast::{Arm, Connective, Node, Simple, Word};
use crate::invocation::Stream;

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
            output = output.followed_by(if skipped.is_reachable { more.or_nothing() } else { more });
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
        let jumped_earlier = self.scope.jumped.take();
        let outcome = self.run(last);
        let output = self.settle(outcome);
        self.forks -= 1;

        // A `continue` in the last stage does not carry the pipe out with it.
        if let Some(mut jumped) = std::mem::replace(&mut self.scope.jumped, jumped_earlier) {
            jumped.descriptors = Rc::clone(&before.descriptors);
            let current = self.switch_to(jumped);
            let earlier = self.scope.jumped.take();
            self.scope.jumped = self.gather(earlier);
            self.state = current;
        }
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
}
