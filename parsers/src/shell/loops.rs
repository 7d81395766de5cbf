//! Loops. A short `for` is written out; any other runs until its state stops changing.

use super::analyzer::{Analyzer, Outcome};
use super::limits::WORK;
use super::state::State;
use super::syntax::ast::{Loop, Node, Word};
use crate::Span;
use crate::invocation::{Stream, Value};

const MOST_UNROLLED: usize = 512;
const ROUNDS_BEFORE_WIDENING: usize = 3;
const MOST_ROUNDS: usize = 16;

impl Analyzer<'_> {
    pub fn while_loop(&mut self, condition: &Node, body: &Node) -> Outcome {
        let mut exit = None;
        let output = self.looping(|analyzer| {
            let output = analyzer.repeat(|analyzer| {
                let (tested, failed) = analyzer.fork(condition);
                exit = Some(failed);
                tested.repeated().followed_by(analyzer.optional(body))
            });
            if let Some(exit) = exit {
                analyzer.state = exit;
            }
            output
        });
        output.into()
    }

    pub fn for_loop(&mut self, header: &Loop, body: &Node) -> Outcome {
        let output = self.looping(|analyzer| match header {
            Loop::Each { name, items, menu, span } => analyzer.each(name, items, *menu, *span, body),
            Loop::Counting { start, rest } => {
                analyzer.record(start.span, |analyzer| analyzer.arithmetic(start));
                analyzer.repeat(|analyzer| {
                    // The step has not run before the first round, so what it assigns may not be there.
                    let untouched = analyzer.state.clone();
                    analyzer.record(rest.span, |analyzer| analyzer.arithmetic(rest));
                    analyzer.join(&untouched);
                    analyzer.optional(body)
                })
            }
        });
        output.into()
    }

    fn each(&mut self, name: &str, items: &[Word], menu: bool, span: Span, body: &Node) -> Stream {
        let readings = self.record(span, |analyzer| analyzer.expand_words(items));
        let is_fixed = readings.len() == 1 && !menu;
        let mut items: Vec<Value> = readings.into_iter().flatten().map(|arg| arg.value).collect();
        if menu {
            items.push(Value::text(""));
            self.assign_value("REPLY", Value::anything(), span);
        }
        let round = |analyzer: &mut Self, values: &[Value]| {
            let values = values.iter().map(Value::one_of).collect();
            analyzer.record(span, |analyzer| analyzer.assign_values(name, values, span));
            analyzer.optional(body)
        };
        let outer = self.unrolled;
        if !is_fixed || items.is_empty() || outer * items.len() > MOST_UNROLLED {
            return self.repeat(|analyzer| round(analyzer, &items));
        }
        self.unrolled *= items.len();
        let mut output = Stream::empty();
        for item in items.chunks(1) {
            output = output.followed_by(if item.iter().any(|item| item.as_text().is_none()) {
                self.repeat(|analyzer| round(analyzer, item))
            } else {
                let output = round(self, item);
                self.rejoin_jumps();
                output
            });
        }
        self.unrolled = outer;
        output
    }

    fn looping(&mut self, walk: impl FnOnce(&mut Self) -> Stream) -> Stream {
        self.scope.loops += 1;
        let output = walk(self);
        self.scope.loops -= 1;
        self.rejoin_jumps();
        if self.scope.loops == 0 && self.scope.locals.is_none() {
            self.scope.jumped = None;
        }
        output
    }

    fn rejoin_jumps(&mut self) {
        self.join_all(self.scope.jumped.clone());
    }

    /// Runs `round` any number of times. Its last run starts from the widest state, so only that one is kept.
    fn repeat(&mut self, mut round: impl FnMut(&mut Self) -> Stream) -> Stream {
        let kept = self.commands.len();
        for count in 0..MOST_ROUNDS {
            self.commands.truncate(kept);
            let before: State = self.state.clone();
            let (changes, cuts) = (self.files.changes(), before.count_cut_inputs());
            let output = round(self);
            self.rejoin_jumps();
            let after = self.switch_to(before.clone());
            if before.is_reachable {
                self.join(&after);
            }
            // What one round removes or writes, the next may stumble on.
            let is_settled = self.state == before
                && cuts == before.count_cut_inputs()
                && (count > 0 || changes == self.files.changes());
            if is_settled || !self.spend(0) {
                return output;
            }
            if count >= ROUNDS_BEFORE_WIDENING {
                self.state.widen_since(&before);
            }
        }
        self.exceed(&WORK);
        Stream::empty()
    }
}
