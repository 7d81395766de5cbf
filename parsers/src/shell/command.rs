//! Simple commands: from words to a function, a builtin or a program.

use super::analyzer::{Analyzer, Outcome};
use super::builtins;
use super::limits::STEP;
use super::paths::descriptor_named;
use super::state::{Content, Definition, Variable};
use super::syntax::ast::{Assigned, Assignment, Expansion, Part, Simple};
use crate::invocation::{Arg, Gap, Invocation, Stream, Value};
use crate::{EffectKind, Span, Target, Word, programs};

/// What a command's name is looked up among.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Lookup {
    Programs,
    Builtins,
    Functions,
}

/// The `name=value` arguments of a declaration, each with what it expanded to.
pub type Declared<'a> = [(&'a Assignment, Vec<Content>)];

impl Analyzer<'_> {
    pub fn simple(&mut self, simple: &Simple) -> Outcome {
        self.scope.pipes = 0;
        let lists = self.expand_words(&simple.words);
        self.prepare_declaration(simple);
        let declared: Vec<_> =
            simple.declared.iter().map(|assignment| (assignment, self.assigned(assignment, true))).collect();
        let is_bare_exec =
            |args: &Vec<Arg>| matches!(args.as_slice(), [only] if only.value.as_text() == Some("exec"));
        if lists.iter().any(is_bare_exec) {
            let outcome = self.redirect_shell(&simple.redirects);
            if lists.len() == 1 && simple.assignments.is_empty() && !self.state.functions.contains_key("exec")
            {
                return outcome;
            }
            self.settle(outcome);
        }
        if simple.words.is_empty() {
            let before = self.state.clone();
            let outcome = self.command(&[], simple, &declared);
            let output = self.settle(outcome);
            if simple.redirects.is_empty() {
                return if simple.assignments.iter().any(may_fail) {
                    output.into()
                } else {
                    self.sure_success(output)
                };
            }
            // With no command, bash assigns before it redirects and dash after.
            self.join(&before);
            // `$(<file)` is the file's contents.
            return self.redirected(&simple.redirects, |analyzer| analyzer.take_input(0).scrambled().into());
        }
        self.redirected(&simple.redirects, |analyzer| {
            analyzer.any_of(&lists, simple.span, |analyzer, args| analyzer.command(args, simple, &declared))
        })
    }

    /// Runs each choice from the same state, the later ones under records of their own.
    pub fn any_of<T>(
        &mut self,
        choices: &[T],
        span: Span,
        mut walk: impl FnMut(&mut Self, &T) -> Outcome,
    ) -> Outcome {
        if let [only] = choices {
            return walk(self, only);
        }
        let before = self.state.clone();
        let (mut output, mut succeeded, mut failed) = (Stream::empty(), None, None);
        for (index, choice) in choices.iter().enumerate() {
            self.state = before.clone();
            let outcome = if index == 0 {
                walk(self, choice)
            } else {
                self.record(span, |analyzer| walk(analyzer, choice))
            };
            output = output.followed_by(outcome.output.repeated());
            succeeded = self.gather(succeeded);
            outcome.failed.into_iter().for_each(|state| self.state = state);
            failed = self.gather(failed);
        }
        self.state = succeeded.unwrap_or(before);
        Outcome { output, failed }
    }

    fn command(&mut self, args: &[Arg], simple: &Simple, declared: &Declared) -> Outcome {
        let before = self.state.clone();
        for assignment in &simple.assignments {
            let contents = self.assigned(assignment, false);
            self.assign(assignment, contents);
            if !args.is_empty() {
                self.export(&assignment.name);
            }
        }
        if args.is_empty() || simple.assignments.is_empty() {
            return self.dispatch(args, Lookup::Functions, declared);
        }
        let name = args.first().and_then(|name| name.value.as_text()).unwrap_or_default();
        let may_outlive = self.state.functions.contains_key(name)
            || builtins::may_keep_assignments(name, args, &simple.assignments);
        let mut outcome = self.dispatch(args, Lookup::Functions, declared);
        self.on_both_sides(&mut outcome, |analyzer| {
            for Assignment { name, .. } in &simple.assignments {
                if may_outlive {
                    analyzer.restore_or_keep(name, &before)
                } else {
                    analyzer.restore(name, &before)
                }
            }
        });
        outcome
    }

    pub fn export(&mut self, name: &str) {
        self.store(name, Variable { may_be_exported: true, ..self.variable(name) });
    }

    pub fn dispatch(&mut self, args: &[Arg], lookup: Lookup, declared: &Declared) -> Outcome {
        let Some((first, rest)) = args.split_first() else { return Outcome::silent() };
        let name = first.value.as_text().unwrap_or_default();
        let installed = programs::system_name(name);
        self.note_words(args, installed);
        self.note_possible_silence(first);
        if let Some(definitions) =
            self.state.functions.get(name).filter(|_| lookup == Lookup::Functions).cloned()
        {
            return self.any_of(&definitions, first.span, |analyzer, Definition(function)| match function {
                Some(function) => analyzer.call(function, rest.iter().map(|arg| arg.value.clone()).collect()),
                None => analyzer.dispatch(args, Lookup::Builtins, declared),
            });
        }
        let lookup = if installed.is_some() { Lookup::Programs } else { lookup };
        self.builtin(installed.unwrap_or(name), args, lookup, declared).unwrap_or_else(|| self.program(args))
    }

    fn note_words(&mut self, args: &[Arg], installed: Option<&str>) {
        let word = |arg: &Arg| match &arg.value {
            Value::Text(text) => Word::Text(text.clone()),
            Value::Glob { pattern, .. } => Word::Glob(pattern.clone()),
            _ => Word::Unknown(self.source(arg.span).to_owned()),
        };
        let name = installed.map(|name| Word::Text(name.to_owned()));
        let words =
            name.into_iter().chain(args.iter().skip(usize::from(installed.is_some())).map(word)).collect();
        self.spend(args.iter().map(|arg| arg.value.size() + STEP / 2).sum());
        if let Some(command) = self.commands.get_mut(self.current) {
            command.words = words;
        }
    }

    fn program(&mut self, args: &[Arg]) -> Outcome {
        let Some((name, rest)) = args.split_first() else { return Outcome::silent() };
        if name.value.as_text().is_none() && name.value.gap() == Gap::Unseen {
            self.blame(EffectKind::UnseenCode, name.span, self.source(name.span));
        }
        // A name such as `$SUDO` may vanish, and leave the next word to run.
        if matches!(name.value, Value::Unknown { many: true, .. })
            && rest.first().is_some_and(|next| !next.value.may_be_flag())
        {
            self.subshell(|analyzer| analyzer.start(rest, Lookup::Functions, Some(1)));
        }
        self.check_zsh_path(name);
        let invocation =
            Invocation { args: args.to_vec(), stdin: self.take_input(0), variables: self.environment() };
        let saw_relative_path = self.files.saw_relative_path.replace(false);
        let output = programs::describe(&invocation, self);
        if let (true, Stream::Paths(target)) =
            (self.files.saw_relative_path.replace(saw_relative_path), &output)
            && output != invocation.stdin
            && !matches!(target, Target::Path(_))
        {
            self.note_relative_output(target);
        }
        let output = self.vet_output(&invocation, output);
        let is_unseen =
            args.iter().any(|arg| self.piped_through(&arg.value) == Some(Stream::Unknown(Gap::Unseen)));
        let output = match output {
            Stream::File(_) | Stream::Unknown(Gap::Anything) if is_unseen => Stream::Unknown(Gap::Unseen),
            Stream::Inherited => Stream::Unknown(Gap::Anything),
            other => other,
        };
        if self.makes_folders(args, &output) { self.sure_success(output) } else { output.into() }
    }

    /// What reading `/dev/fd/63`, `/dev/stdin` or the like would give.
    pub fn piped_through(&self, file: &Value) -> Option<Stream> {
        let open = self.state.descriptor(descriptor_named(file.as_text()?)?);
        Some(if open.is_started.get() { open.content.scrambled() } else { Stream::clone(&open.content) })
    }

    /// In zsh the variable `path` is the search path.
    fn check_zsh_path(&mut self, program: &Arg) {
        let Some(path) = self.state.variables.get("path").cloned() else { return };
        let is_harmless = |value: &Value| {
            let in_folder = value.clone().followed_by(Value::text("/")).followed_by(program.value.clone());
            let is_absent =
                |file: &Target| matches!(file, Target::Path(file) if !self.surroundings.exists(file));
            value.as_text().is_some_and(|folder| !folder.contains(':') && !folder.is_empty())
                && self.files.changes() == 0
                && self.files_named(&in_folder).iter().all(is_absent)
        };
        if !path.contents.iter().flat_map(Content::values).all(is_harmless) {
            self.unproven(
                program.span,
                "may be another program in zsh, where the variable `path` is the search path",
            );
        }
    }
}

/// An assignment fails only through a command in it.
fn may_fail(assignment: &Assignment) -> bool {
    let is_plain = |part: &Part| match part {
        Part::Expansion { what, .. } => {
            matches!(&**what, Expansion::Parameter(parameter) if !parameter.is_braced)
        }
        _ => true,
    };
    !matches!(&assignment.value, Assigned::Scalar(word) if assignment.subscript.is_none() && word.parts.iter().all(is_plain))
}
