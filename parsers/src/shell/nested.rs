//! What a command starts in turn, and the shell's side of the seam with [`crate::programs`].

use std::rc::Rc;

use super::analyzer::{Analyzer, Outcome};
use super::command::Lookup;
use super::state::{Content, Definition, Open, State, Variable};
use super::syntax::Dialect;
use crate::invocation::{Arg, Code, Nested, Shell, Stream, Value};
use crate::{Effect, EffectKind, Span, Surroundings, Target, Within, scratch};

impl Analyzer<'_> {
    /// Runs `args` as a command that the present one starts.
    pub fn start(&mut self, args: &[Arg], lookup: Lookup, first_word: Option<usize>) -> Outcome {
        let (Some(first), Some(last)) = (args.first(), args.last()) else { return Outcome::silent() };
        let span = Span { start: first.span.start, end: last.span.end.max(first.span.end) };
        self.as_child(first_word, |analyzer| {
            analyzer.record(span, |analyzer| analyzer.dispatch(args, lookup, &[]))
        })
    }

    pub fn as_child(
        &mut self,
        first_word: Option<usize>,
        walk: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let outer = self.within.replace(Within { parent: self.current, first_word });
        let outcome = self.deeper(walk).unwrap_or_else(Outcome::unknown);
        self.within = outer;
        outcome
    }

    /// Leaves what a new shell starts with: the exported variables, and any that may have been before the line.
    fn enter_new_shell(&mut self, parameters: &[Arg]) {
        let before: State = self.state.clone();
        for (name, variable) in before.variables.iter() {
            let mut passed = Variable {
                may_be_exported: variable.may_be_exported,
                ..Variable::holding(variable.contents.clone())
            };
            if !variable.may_be_exported
                || variable.contents.iter().any(|content| matches!(content, Content::Array(_)))
            {
                passed.add([Content::Inherited]);
            }
            self.store(name, passed);
        }
        let variables = Rc::make_mut(&mut self.state.variables);
        variables.retain(|name, _| !matches!(name.as_str(), "IFS" | "PWD" | "OLDPWD" | "path"));
        // A function reaches a new bash only if it was exported.
        Rc::make_mut(&mut self.state.functions)
            .values_mut()
            .for_each(|definitions| definitions.push(Definition(None)));
        self.state.folder_stack = Rc::default();
        let mut values: Vec<Value> = parameters.iter().map(|arg| arg.value.clone()).collect();
        if let Some(zero) = values.first().cloned() {
            self.store("0", Variable::holding(vec![Content::Scalar(zero.clone().with_many(false))]));
            values.drain(..usize::from(!zero.is_many()));
        }
        self.store("@", Variable::holding(vec![Content::Array(values)]));
    }

    fn run_nested(&mut self, nested: Nested) -> Outcome {
        let span = self.commands.get(self.current).map(|command| command.span).unwrap_or_default();
        if let Some(folder) = nested.folder {
            self.state.folders = Rc::new(vec![folder]);
        }
        let files = self.state.descriptor(0).files;
        self.state.open(0, Open::new(files, nested.stdin));

        if matches!(nested.code, Code::Argv { .. }) {
            // A wrapper may clear the environment, as `env -i` and `sudo` do.
            for (name, variable) in Rc::clone(&self.state.variables).iter() {
                self.store(name, variable.join(&Variable::holding(vec![Content::Unset])));
            }
        }
        for (name, value) in nested.variables {
            self.store(&name, Variable { may_be_exported: true, ..Variable::inherited() });
            self.assign_value(&name, value, span);
        }
        match nested.code {
            Code::Argv { args, first_word } => {
                let vetted = |arg: Arg| Arg { value: self.vet_names(arg.value), ..arg };
                let args: Vec<_> = args.into_iter().map(vetted).collect();
                self.start(&args, Lookup::Programs, first_word)
            }
            Code::Script { text, span, parameters } => {
                let shell = self.program_name();
                let dialect =
                    if matches!(shell, Some("bash" | "zsh")) { Dialect::Extended } else { Dialect::Posix };
                let outer = std::mem::replace(&mut self.reader.dialect, dialect);
                self.enter_new_shell(&parameters);
                let outcome = self.as_child(None, |analyzer| analyzer.script(&text, Some(span)));
                self.reader.dialect = outer;
                outcome
            }
        }
    }
}

impl Shell for Analyzer<'_> {
    fn surroundings(&self) -> &dyn Surroundings {
        self.surroundings
    }

    fn targets(&self, value: &Value) -> Vec<Target> {
        self.files_named(value)
    }

    fn exports(&self, name: &str) -> bool {
        self.variable(name).may_be_exported
    }

    fn piped(&self, file: &Value) -> Option<Stream> {
        self.piped_through(file)
    }

    fn cut_input(&mut self, descriptor: Option<u32>) {
        let open = self.state.descriptors.iter();
        open.filter(|(number, _)| descriptor.is_none_or(|read| read == **number))
            .for_each(|(_, open)| open.is_cut.set(true));
    }

    fn was_downloaded(&self, file: &Target) -> bool {
        let Target::Path(file) = file else { return false };
        let file = super::paths::normalize(file);
        let saves = |effect: &Effect| match &effect.kind {
            EffectKind::Create(Target::Path(path)) | EffectKind::Edit(Target::Path(path)) => {
                super::paths::normalize(path) == file
            }
            _ => false,
        };
        let fetches = |effects: &&Vec<Effect>| effects.iter().any(|effect| effect.kind == EffectKind::Fetch);
        self.commands.iter().map(|command| &command.effects).filter(fetches).flatten().any(saves)
    }

    fn report(&mut self, kind: EffectKind, span: Span, by: &str, normal_job: bool) {
        self.add_effect(Effect { kind, span, by: by.to_owned(), normal_job });
    }

    fn run(&mut self, nested: Nested) -> Stream {
        let (first, elsewhere) = (self.commands.len(), nested.elsewhere);
        let leftovers = (self.traps.len(), self.uncalled.len());
        let output = self.subshell(|analyzer| analyzer.run_nested(nested));

        if elsewhere {
            self.traps.truncate(leftovers.0);
            self.uncalled.truncate(leftovers.1);
            for command in self.commands.iter_mut().skip(first) {
                command.effects.iter_mut().for_each(name_a_wipe);
                command.effects.retain(|effect| {
                    // The other machine may be this one.
                    matches!(effect.kind, EffectKind::Irreversible(_))
                        || matches!(effect.kind, EffectKind::ChangesGuard(_))
                            && effect.by.starts_with("phasewall")
                });
            }
            return output.scrambled();
        }
        output
    }
}

/// Another machine's files cannot be looked at, so a tree there is spared by its name alone.
fn name_a_wipe(effect: &mut Effect) {
    if let EffectKind::Remove { target: Target::Path(path) | Target::Glob(path), recursive: true } =
        &effect.kind
        && !path
            .split('/')
            .any(|name| matches!(name, "node_modules" | "target" | "dist" | "build" | ".cache"))
        && !scratch::is_spelt_in(path)
    {
        effect.kind = EffectKind::Irreversible("deletes a whole tree on another machine".into());
    }
}
