//! One command under description, and the ways to report what it does.

use super::options::{Flag, Parsed};
use super::table::{FlagRule, Takes, listed};
use super::words::{self, text};
use crate::invocation::{Arg, Code, Gap, Invocation, Nested, Shell, Stream, Value};
use crate::{EffectKind, Span, Target, scratch};

/// Stands in a nested script for text that is known only when the line runs.
pub const UNKNOWN_TEXT: &str = "${unknown_text}";

/// What a denial points at, and whether listing the program permits it.
#[derive(Debug, Clone)]
pub struct Cause {
    pub span: Span,
    pub by: String,
    pub normal_job: bool,
}

pub struct Call<'a> {
    pub shell: &'a mut dyn Shell,
    pub args: &'a [Arg],
    pub stdin: &'a Stream,
    pub words: Parsed<'a>,
    /// The program with its subcommands: `git stash drop`.
    pub name: String,
    /// What the effects reported next are put down to.
    pub cause: Cause,
    /// Where it works, once a flag such as `-C` has moved it.
    pub folders: Option<Vec<Target>>,
    /// Variables that it sets for what it starts.
    pub variables: Vec<(String, Value)>,
    /// What it starts runs on another machine or in a container.
    pub elsewhere: bool,
    pub output: Option<Stream>,
    /// Its output is that of a command which it starts.
    pub relays_output: bool,
    pub is_unproven: bool,
}

impl<'a> Call<'a> {
    pub fn new(
        invocation: &'a Invocation,
        program: &str,
        words: Parsed<'a>,
        shell: &'a mut dyn Shell,
    ) -> Self {
        let args = invocation.args.as_slice();
        let commands = words.commands.iter().filter_map(|&at| text(args.get(at)?));
        let name = std::iter::once(program).chain(commands).collect::<Vec<_>>().join(" ");
        let mut call = Self {
            shell,
            args,
            stdin: &invocation.stdin,
            words,
            name,
            cause: Cause { span: Span::default(), by: String::new(), normal_job: true },
            folders: None,
            variables: Vec::new(),
            elsewhere: false,
            output: None,
            relays_output: false,
            is_unproven: false,
        };
        call.blame_program();
        call
    }

    pub fn blame_program(&mut self) {
        let start = self.args.first().map_or(0, |arg| arg.span.start);
        let end = self.args.last().map_or(0, |arg| arg.span.end).max(start);
        self.cause = Cause { span: Span { start, end }, by: self.name.clone(), normal_job: true };
    }

    pub fn blame_flag(&mut self, flag: &Flag) {
        self.cause = Cause { span: flag.span, by: format!("{} {}", self.name, flag.name), normal_job: false };
    }

    /// Blames a word for something beyond the program's normal job.
    pub fn blame_word(&mut self, arg: &Arg) {
        self.cause = Cause { span: arg.span, by: self.name.clone(), normal_job: false };
    }

    /// The flags given from among these space-separated names.
    pub fn flags(&self, names: &str) -> Vec<Flag> {
        self.words.own_flags().iter().filter(|flag| listed(names, flag.name)).cloned().collect()
    }

    pub fn values(&self, names: &str) -> Vec<Arg> {
        self.flags(names).into_iter().filter_map(|flag| flag.value).collect()
    }

    pub fn value(&self, names: &str) -> Option<Arg> {
        self.values(names).pop()
    }

    pub fn has(&self, names: &str) -> bool {
        self.words.own_flags().iter().any(|flag| listed(names, flag.name))
    }

    /// The flag that switches on one of these conditions, unless `--no-NAME` takes it back.
    /// A condition is a flag, or a flag with a pattern for its value.
    pub fn switched_on(&self, conditions: impl Iterator<Item = &'static str> + Clone) -> Option<Flag> {
        let mut negations = self.words.unlisted.iter().filter_map(|arg| text(arg)?.strip_prefix("--no-"));
        let names_it = |negated: &str| {
            conditions
                .clone()
                .any(|name| name.strip_prefix("--").is_some_and(|name| name.starts_with(negated)))
        };
        if negations.any(names_it) {
            return None;
        }
        conditions.into_iter().find_map(|condition| {
            let FlagRule { name: condition, takes, .. } = FlagRule::new(condition, "");
            let (name, wanted) =
                condition.split_once('=').map_or((condition, None), |(name, value)| (name, Some(value)));
            let mut flag = self.words.own_flags().iter().rfind(|flag| flag.name == name)?.clone();
            let fits =
                |patterns| flag.value.as_ref().map(|value| listed(patterns, &words::sketch(value, "\0")));
            match wanted {
                Some(wanted) if fits(wanted) != Some(true) => return None,
                // Programs have many ways to write "off".
                None if takes == Takes::Nothing => {
                    flag.may_not_count |= fits("true client server") == Some(false)
                }
                _ => {}
            }
            Some(flag)
        })
    }

    pub fn operands(&self) -> Vec<&'a Arg> {
        self.words.operands.clone()
    }

    pub fn operand(&self, index: usize) -> Option<&'a Arg> {
        self.words.operands.get(index).copied()
    }

    /// An argument that the program assumes when it is given none.
    pub fn implied(&self, text: &str) -> Arg {
        Arg { value: Value::Text(text.to_owned()), span: self.cause.span }
    }

    pub fn targets(&self, arg: &Arg) -> Vec<Target> {
        let is_rooted = words::prefix(arg).starts_with('/') || matches!(arg.value, Value::Paths { .. });
        match &self.folders {
            Some(folders) if !is_rooted => {
                folders.iter().flat_map(|folder| self.within(folder, arg)).collect()
            }
            _ => self.shell.targets(&arg.value),
        }
    }

    fn within(&self, folder: &Target, arg: &Arg) -> Vec<Target> {
        let value = match (folder, &arg.value) {
            (_, Value::Text(path)) if path == "." => return vec![folder.clone()],
            (Target::Path(folder), Value::Text(path)) => Value::Text(format!("{folder}/{path}")),
            (
                Target::Path(folder) | Target::Glob(folder),
                Value::Text(path) | Value::Glob { pattern: path, .. },
            ) => Value::Glob { pattern: format!("{folder}/{path}"), many: true },
            (Target::Below { .. }, Value::Text(path)) if !path.contains("..") => {
                return vec![words::below(folder.clone(), &[words::base_name(path).to_owned()])];
            }
            _ => return vec![Target::Unknown],
        };
        self.shell.targets(&value)
    }

    /// The one path that an argument names, if that is known.
    pub fn path(&self, arg: &Arg) -> Option<String> {
        match self.targets(arg).as_slice() {
            [Target::Path(path)] => Some(path.clone()),
            _ => None,
        }
    }

    /// Whether any phase may have chosen the names and links there.
    pub fn may_be_planted(&self, target: &Target) -> bool {
        scratch::may_reach(target, self.shell.surroundings())
    }

    pub fn is_scratch(&self, file: &Arg) -> bool {
        self.targets(file).iter().all(|target| scratch::holds(target, self.shell.surroundings()))
    }

    pub fn may_exist(&self, file: &Arg) -> bool {
        self.path(file).is_none_or(|path| self.shell.surroundings().exists(&path))
    }

    pub fn report(&mut self, kind: EffectKind) {
        self.shell.report(kind, self.cause.span, &self.cause.by, self.cause.normal_job);
    }

    /// Reports an effect on each file that `arg` may name.
    pub fn touch(&mut self, arg: &Arg, effect: impl Fn(Target) -> EffectKind) {
        for target in self.targets(arg) {
            self.report(effect(target));
        }
    }

    pub fn unproven(&mut self, reason: &str) {
        self.is_unproven = true;
        self.report(EffectKind::Unproven(reason.to_owned()));
    }

    pub fn irreversible(&mut self, loss: &str) {
        self.report(EffectKind::Irreversible(loss.to_owned()));
    }

    pub fn changes_guard(&mut self, how: &str) {
        self.report(EffectKind::ChangesGuard(how.to_owned()));
    }

    pub fn start(&mut self, code: Code, stdin: Stream) {
        let folder = self.folders.as_deref().map(|folders| match folders {
            [folder] => folder.clone(),
            _ => Target::Unknown,
        });
        let nested =
            Nested { code, stdin, variables: self.variables.clone(), folder, elsewhere: self.elsewhere };
        (self.output, self.relays_output) = (Some(self.shell.run(nested)), true);
    }

    /// Starts the command that these operands spell.
    pub fn run_command(&mut self, command: &[&Arg]) {
        let Some(name) = command.first() else { return };
        let first_word = self.position(name);
        self.start(
            Code::Argv { args: command.iter().copied().cloned().collect(), first_word },
            self.stdin.clone(),
        );
    }

    pub fn position(&self, arg: &Arg) -> Option<usize> {
        self.args.iter().position(|other| std::ptr::eq(other, arg))
    }

    /// Starts shell text. What is known of a partly unknown script is still read.
    pub fn run_script(&mut self, script: &Arg, parameters: Vec<Arg>) {
        let readings = words::readings(script).unwrap_or_else(|| {
            self.hidden_code(script);
            vec![words::sketch(script, UNKNOWN_TEXT)]
        });
        let is_exact = readings.len() == 1;
        for text in readings.into_iter().filter(|text| text != UNKNOWN_TEXT) {
            let parameters = parameters.clone();
            self.start(Code::Script { text, span: script.span, parameters }, self.stdin.clone());
        }
        self.output.take_if(|output| !is_exact && !words::is_unseen(output));
    }

    /// Reports code that is known only when the line runs.
    pub fn hidden_code(&mut self, code: &Arg) {
        let kind = match words::gap(code) {
            Some(Gap::Unseen) if words::sketch(code, "").trim().is_empty() => EffectKind::UnseenCode,
            _ => EffectKind::Unproven("runs code that is known only when the line runs".to_owned()),
        };
        self.shell.report(kind, code.span, &self.cause.by, false);
    }

    /// What is piped in, as if it were an argument. A file is reported as loaded instead.
    pub fn code_on_stdin(&mut self) -> Option<Arg> {
        let value = match self.stdin {
            Stream::Inherited => return None,
            Stream::Text(text) => Value::Text(text.clone()),
            Stream::File(target) => {
                self.report(EffectKind::Load(target.clone()));
                self.unproven("runs a script that phasewall cannot see into");
                return None;
            }
            Stream::Paths(_) | Stream::Keyed { .. } => words::unknown(Gap::Anything, false),
            Stream::Unknown(gap) => words::unknown(Gap::Anything.max(*gap), false),
        };
        Some(Arg { value, span: self.cause.span })
    }
}
