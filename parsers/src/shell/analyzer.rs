//! The walk over one line: its records, its budget, and the scripts nested in it.

use std::rc::Rc;

use super::files::Files;
use super::limits::{LENGTH, Limit, NESTING, STEP, WORK};
use super::state::State;
use super::syntax::ast::{Function, Node};
use super::syntax::{BASHISM, Dialect, Fault, Reader};
use crate::invocation::{Gap, Stream};
use crate::{Analysis, Command, Effect, EffectKind, Span, Surroundings, Within};

pub struct Analyzer<'a> {
    pub line: &'a str,
    pub surroundings: &'a dyn Surroundings,
    pub reader: Reader,
    pub state: State,
    pub files: Files,
    pub scope: Scope,
    pub commands: Vec<Command>,
    /// The command that effects are put down to, and the one that started it.
    pub current: usize,
    pub within: Option<Within>,
    /// The functions that are running, each with the number of forks above it.
    pub calls: Vec<(Rc<Function>, usize)>,
    pub forks: usize,
    /// A function that the line never calls is still read, since a later line may call it.
    pub uncalled: Vec<Rc<Function>>,
    /// The code of each trap, and every state in which it may run.
    pub traps: Vec<(Node, Span)>,
    pub trap_state: Option<State>,
    /// How many times the loops around this point have been written out.
    pub unrolled: usize,
    pub modes: Modes,
    /// Counts the things met so far that may fail, and so print nothing.
    pub possible_silences: usize,
    /// The shell reads further lines after this one.
    pub lives_on: bool,
    pub expands_prompts: bool,
    work: usize,
    depth: usize,
    exceeded: Option<&'static str>,
}

/// What the line may have switched on. None is ever taken to be off again.
#[derive(Default)]
pub struct Modes {
    /// A name refers to another, or changes what is assigned to it, so no value can be trusted.
    pub has_aliased_variables: bool,
    pub has_associative_arrays: bool,
    pub exports_all: bool,
    /// `cd` follows symlinks before `..`.
    pub has_physical_folders: bool,
    /// Globs match hidden files, or any case.
    pub has_wide_globs: bool,
    pub drops_unmatched_globs: bool,
}

/// What belongs to the innermost function or subshell.
#[derive(Default)]
pub struct Scope {
    pub loops: usize,
    /// The names made local, if this is a function.
    pub locals: Option<Vec<String>>,
    /// The states at `break`, `continue` and `return`.
    pub jumped: Option<State>,
    /// The states at which an error may skip the rest of the line.
    pub aborted: Option<State>,
    /// Something may have ended it early, and cut its output short.
    pub may_stop: bool,
    /// Its output may hold more than its commands returned, through `>( … )` or a copied descriptor.
    pub has_stray_output: bool,
    /// How many process substitutions the present command has opened.
    pub pipes: u32,
}

/// How a command ends. The analyzer's state is the one after success.
pub struct Outcome {
    pub output: Stream,
    /// The state after failure, if it is another.
    pub failed: Option<State>,
}

impl From<Stream> for Outcome {
    fn from(output: Stream) -> Self {
        Self { output, failed: None }
    }
}

impl Outcome {
    pub fn silent() -> Self {
        Stream::empty().into()
    }

    pub fn unknown() -> Self {
        Stream::Unknown(Gap::Anything).into()
    }
}

impl<'a> Analyzer<'a> {
    pub fn new(line: &'a str, surroundings: &'a dyn Surroundings) -> Self {
        Self {
            line,
            surroundings,
            reader: Reader::default(),
            state: State::new(surroundings.cwd()),
            files: Files::default(),
            scope: Scope::default(),
            commands: Vec::new(),
            current: 0,
            within: None,
            calls: Vec::new(),
            forks: 0,
            uncalled: Vec::new(),
            traps: Vec::new(),
            trap_state: None,
            unrolled: 1,
            modes: Modes::default(),
            possible_silences: 0,

            lives_on: false,
            expands_prompts: false,
            work: 0,
            depth: 0,
            exceeded: None,
        }
    }

    pub fn whole_line(&mut self) {
        if self.line.len() > LENGTH.most {
            return self.exceed(&LENGTH);
        }
        let outcome = self.script(self.line, None);
        self.settle(outcome);
        self.run_leftovers();
    }

    pub fn finish(self) -> Analysis {
        let Some(refusal) = self.exceeded else { return Analysis { commands: self.commands } };
        let span = Span { start: 0, end: self.line.len() };
        let kind = EffectKind::Unparsed(refusal.to_owned());
        let effects = vec![Effect { kind, span, by: String::new(), normal_job: false }];
        Analysis { commands: vec![Command { span, effects, ..Command::default() }] }
    }

    /// Runs shell text in the present state. `holder` is where nested text stands in the line.
    pub fn script(&mut self, text: &str, holder: Option<Span>) -> Outcome {
        let parsed = self.reader.script(text, holder);
        match self.accept(parsed) {
            Some(node) => self.nested(&node),
            None => Outcome::unknown(),
        }
    }

    /// Reports what the reader refused or doubted.
    pub fn accept<T>(&mut self, read: Result<T, Fault>) -> Option<T> {
        for Fault { span, why } in std::mem::take(&mut self.reader.doubts) {
            self.record(span, |analyzer| analyzer.unproven(span, why));
        }
        read.map_err(|Fault { span, why }| {
            self.record(span, |analyzer| analyzer.blame(EffectKind::Unparsed(why.to_owned()), span, ""));
        })
        .ok()
    }

    /// Runs a script or a function's body, which is nesting that the reader cannot count.
    pub fn nested(&mut self, node: &Node) -> Outcome {
        self.deeper(|analyzer| analyzer.run(node)).unwrap_or_else(Outcome::unknown)
    }

    pub fn deeper<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth > NESTING.most {
            self.exceed(&NESTING);
            return None;
        }
        self.depth += 1;
        let result = walk(self);
        self.depth -= 1;
        Some(result)
    }

    pub fn exceed(&mut self, limit: &Limit) {
        self.exceeded.get_or_insert(limit.refusal);
    }

    /// Charges a step and `work`. False once a limit is exceeded, when the result no longer matters.
    pub fn spend(&mut self, work: usize) -> bool {
        self.work = self.work.saturating_add(work).saturating_add(STEP);
        if self.work > WORK.most {
            self.exceed(&WORK);
        }
        self.exceeded.is_none()
    }

    /// Opens a record for the effects of `walk`, and drops it again if it stays empty.
    pub fn record<T>(&mut self, span: Span, walk: impl FnOnce(&mut Self) -> T) -> T {
        let index = self.commands.len();
        let outer = std::mem::replace(&mut self.current, index);
        let folders = self.state.folders.to_vec();
        self.spend(folders.iter().map(|folder| folder.size() + STEP).sum());
        self.commands.push(Command { span, folders, within: self.within, ..Command::default() });
        let result = walk(self);
        if matches!(self.commands.get(index..), Some([last]) if last.words.is_empty() && last.effects.is_empty())
        {
            self.commands.pop();
        }
        self.current = outer;
        result
    }

    pub fn program_name(&self) -> Option<&str> {
        self.commands.get(self.current)?.words.first()?.text()
    }

    pub fn add_effect(&mut self, effect: Effect) {
        let makes_folders = self.program_name() == Some("mkdir") && effect.normal_job;
        self.files.note(&effect.kind, makes_folders, self.surroundings.cwd());
        if self.spend(effect.by.len())
            && let Some(command) = self.commands.get_mut(self.current)
            && !command.effects.iter().rev().take(8).any(|earlier| *earlier == effect)
        {
            command.effects.push(effect);
        }
    }

    /// Reports an effect of the language itself, which no listing of a program permits.
    pub fn blame(&mut self, kind: EffectKind, span: Span, by: &str) {
        self.add_effect(Effect { kind, span, by: by.to_owned(), normal_job: false });
    }

    pub fn unproven(&mut self, span: Span, why: &str) {
        self.blame(EffectKind::Unproven(why.to_owned()), span, self.source(span));
    }

    /// Notes what dash would do differently.
    pub fn bashism(&mut self, span: Span) {
        if self.reader.dialect == Dialect::Posix {
            self.unproven(span, BASHISM);
        }
    }

    /// The start of the text at `span`, short enough for a message.
    pub fn source(&self, span: Span) -> &'a str {
        let text = self.line.get(span.start..span.end).unwrap_or_default();
        let start = text.get(..text.floor_char_boundary(80)).unwrap_or_default();
        start.lines().next().unwrap_or_default()
    }

    pub fn join(&mut self, other: &State) {
        let work = self.state.join(other);
        self.spend(work);
    }

    /// Adds the present state to those gathered in `states`.
    pub fn gather(&mut self, states: Option<State>) -> Option<State> {
        let mut all = self.state.clone();
        let work = states.map_or(0, |states| all.join(&states));
        self.spend(work);
        Some(all)
    }

    /// Carries on whether the command failed or not.
    pub fn settle(&mut self, outcome: Outcome) -> Stream {
        if let Some(failed) = &outcome.failed {
            self.join(failed);
        }
        outcome.output
    }

    /// Makes the same change after success and after failure.
    pub fn on_both_sides(&mut self, outcome: &mut Outcome, change: impl Fn(&mut Self)) {
        change(self);
        if let Some(failed) = &mut outcome.failed {
            std::mem::swap(&mut self.state, failed);
            change(self);
            std::mem::swap(&mut self.state, failed);
        }
    }

    pub fn sure_success(&self, output: Stream) -> Outcome {
        Outcome { output, failed: Some(self.state.unreachable()) }
    }

    /// Notes that an error here makes bash skip to the next line.
    pub fn may_abort(&mut self) {
        let aborted = self.scope.aborted.take();
        self.scope.aborted = self.gather(aborted);
    }
}
