//! Redirects, and the descriptors that they open.

use std::rc::Rc;

use super::analyzer::{Analyzer, Outcome};
use super::paths::descriptor_named;
use super::state::{Open, State, either};
use super::syntax::ast::{Descriptor, Operand, Redirect, Word};
use crate::invocation::{Gap, Stream, Value};
use crate::{EffectKind, Target};

/// Stands for whichever descriptor `{name}>file` picks.
const PICKED: u32 = u32::MAX;

/// What a command's redirects did.
pub struct Applied {
    before: State,
    changed: Vec<u32>,
    /// If one fails, the command does not run.
    may_fail: bool,
    /// The output is diverted, or has errors mixed in.
    changes_output: bool,
}

impl Analyzer<'_> {
    pub fn redirected(&mut self, redirects: &[Redirect], walk: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        if redirects.is_empty() {
            return walk(self);
        }
        self.check_inputs(redirects, 0);
        let applied = self.apply(redirects);
        let mut outcome = walk(self);
        for state in std::iter::once(&mut self.state).chain(&mut outcome.failed).chain(&mut self.scope.jumped)
        {
            applied.undo(state);
        }
        if applied.may_fail {
            outcome.failed = self.gather_failure(outcome.failed, &applied.before);
            outcome.output = outcome.output.or_nothing();
        }
        // zsh sends output to a pipe as well as to the file.
        if applied.changes_output {
            outcome.output = outcome.output.scrambled();
        }
        outcome
    }

    /// Bash gives a command the last of its inputs, and zsh all of them. It has `pipes` before its redirects.
    pub fn check_inputs(&mut self, redirects: &[Redirect], pipes: usize) {
        let is_input = |redirect: &&Redirect| {
            matches!(redirect.descriptor, Descriptor::Default | Descriptor::Number(0))
                && redirect.operator.starts_with('<')
        };
        if let Some(&Redirect { span, .. }) = redirects.iter().filter(is_input).nth(1 - pipes) {
            self.record(span, |analyzer| {
                analyzer.unproven(span, "is a second input, and zsh would read both")
            });
        }
    }

    fn gather_failure(&mut self, failed: Option<State>, also: &State) -> Option<State> {
        let mut failed = self.gather(failed)?;
        let work = failed.join(also);
        self.spend(work);
        Some(failed)
    }

    /// The redirects of a bare `exec`, which stay.
    pub fn redirect_shell(&mut self, redirects: &[Redirect]) -> Outcome {
        let applied = self.apply(redirects);
        self.scope.has_stray_output |= applied.changes_output;
        Outcome { output: Stream::empty(), failed: self.gather_failure(None, &applied.before) }
    }

    fn apply(&mut self, redirects: &[Redirect]) -> Applied {
        let mut applied = Applied {
            before: self.state.clone(),
            changed: Vec::new(),
            may_fail: false,
            changes_output: false,
        };
        for redirect in redirects {
            if !self.spend(0) {
                break;
            }
            self.check_session_redirect(redirect);
            let is_input = redirect.operator.starts_with('<');
            let mut numbers = match &redirect.descriptor {
                Descriptor::Number(number) => vec![*number],
                Descriptor::Named(_) => vec![PICKED],
                Descriptor::Default if redirect.operator.starts_with('&') => vec![1, 2],
                Descriptor::Default => vec![u32::from(!is_input)],
            };
            let open = match &redirect.operand {
                Operand::Heredoc(body) => self.inline_input(body.get().unwrap_or(&Word::default()), ""),
                Operand::Word(word) if redirect.operator == "<<<" => self.inline_input(word, "\n"),
                Operand::Word(word) => self.open_word(redirect, word, &mut numbers, &mut applied),
            };
            for number in numbers {
                applied.changes_output |= number == 1;
                applied.changed = either(&applied.changed, &[number]);
                self.spend(self.state.descriptors.len() * size_of::<Open>());
                self.state.open(number, open.clone());
            }
        }
        // For a program the words are expanded in its own process, so what they assign may be lost.
        let descriptors =
            std::mem::replace(&mut self.state.descriptors, Rc::clone(&applied.before.descriptors));
        self.join(&applied.before);
        self.state.descriptors = descriptors;
        for redirect in redirects {
            if let Descriptor::Named(name) = &redirect.descriptor {
                self.assign_value(name, Value::Integer, redirect.span);
            }
        }
        applied
    }

    fn inline_input(&mut self, word: &Word, end: &str) -> Open {
        let values = self.expand_joined(word);
        Open::pipe(match values.as_slice() {
            [Value::Text(text)] => Stream::Text(format!("{text}{end}")),
            [only] => self.printed(only),
            several => {
                Stream::Unknown(several.iter().map(Value::gap).reduce(Gap::or).unwrap_or(Gap::Anything))
            }
        })
    }

    fn open_word(
        &mut self,
        redirect: &Redirect,
        word: &Word,
        numbers: &mut Vec<u32>,
        applied: &mut Applied,
    ) -> Open {
        // Several words are an error in bash, and several files in zsh.
        let values: Vec<Value> = self
            .expand_words(std::slice::from_ref(word))
            .into_iter()
            .flatten()
            .map(|arg| arg.value)
            .collect();
        let mut opens = Vec::new();
        for value in &values {
            let copied = value.as_text().map(|text| text.strip_suffix('-').unwrap_or(text));
            opens.push(
                match copied.filter(|text| {
                    redirect.operator.ends_with('&') && text.bytes().all(|byte| byte.is_ascii_digit())
                }) {
                    Some(number) => self.copy_descriptor(number.parse().ok(), numbers, applied),
                    None if redirect.operator.ends_with('&') && *value == Value::Integer => {
                        (applied.may_fail, self.scope.has_stray_output) = (true, true);
                        Open::inherited(PICKED)
                    }
                    None => {
                        if redirect.operator == ">&" {
                            *numbers = either(numbers, &[2]);
                        }
                        applied.may_fail |= value
                            .as_text()
                            .is_none_or(|path| path != "/dev/null" && descriptor_named(path).is_none());
                        self.open_file(redirect, value, numbers, applied)
                    }
                },
            );
        }
        match <[Open; 1]>::try_from(opens) {
            Ok([only]) => only,
            Err(several) => {
                applied.may_fail = true;
                let files = several
                    .iter()
                    .flat_map(|open| open.files.clone())
                    .take(1)
                    .chain([Target::Unknown])
                    .collect();
                Open::new(
                    files,
                    Stream::Unknown(
                        several.iter().map(|open| open.content.gap()).fold(Gap::Anything, Gap::max),
                    ),
                )
            }
        }
    }

    /// `source` is `None` where the descriptor is closed.
    fn copy_descriptor(&mut self, source: Option<u32>, numbers: &[u32], applied: &mut Applied) -> Open {
        let Some(source) = source else { return Open::pipe(Stream::empty()) };
        let is_substitution = source >= 32 && self.state.descriptors.contains_key(&source);
        applied.may_fail |= source > 2 && !is_substitution;
        if source == 1 {
            applied.changes_output |= !applied.changed.contains(&1);
            self.scope.has_stray_output |= numbers != [2];
        }
        self.state.descriptor(source)
    }

    fn open_file(
        &mut self,
        redirect: &Redirect,
        value: &Value,
        numbers: &[u32],
        applied: &mut Applied,
    ) -> Open {
        let Redirect { operator, span, .. } = *redirect;
        let (start, _) = value.clone().into_pieces();
        if start.first().is_some_and(|path| path.starts_with("/dev/tcp/") || path.starts_with("/dev/udp/")) {
            self.blame(EffectKind::Remote { publishes: false }, span, operator);
            return Open::pipe(Stream::Unknown(Gap::Unseen));
        }
        if value.as_text() == Some("") {
            applied.may_fail = true;
            return Open::pipe(Stream::empty());
        }
        let reopened = value.as_text().and_then(descriptor_named);
        let reopened = reopened.map(|source| self.copy_descriptor(Some(source), numbers, applied));
        let mut files = Vec::new();
        if operator.starts_with('<') {
            files = self.touch(value, span, operator, EffectKind::Read);
        }
        if operator.contains('>') {
            files = self.touch(value, span, operator, EffectKind::Edit);
        }
        let content = match files.as_slice() {
            [only] if *only == Target::Path("/dev/null".to_owned()) => Stream::empty(),
            [only] => Stream::File(only.clone()),
            _ => Stream::File(Target::Unknown),
        };
        reopened.unwrap_or_else(|| Open::new(files, content))
    }

    /// What a command will read on `descriptor`. Known text counts only for its first reader.
    pub fn take_input(&mut self, descriptor: u32) -> Stream {
        let open = self.state.descriptor(descriptor);
        match &*open.content {
            Stream::Text(text)
                if !text.is_empty() && (open.is_started.replace(true) || !self.spend(text.len())) =>
            {
                Stream::Unknown(Gap::Anything)
            }
            content => content.clone(),
        }
    }
}

impl Applied {
    fn undo(&self, state: &mut State) {
        let descriptors = Rc::make_mut(&mut state.descriptors);
        for number in &self.changed {
            match self.before.descriptors.get(number) {
                Some(open) => descriptors.insert(*number, open.clone()),
                None => descriptors.remove(number),
            };
        }
    }
}
