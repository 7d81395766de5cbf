//! Whether a command is one of a runner's forms, with understood flags and paths inside the project.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use phasewall_parsers::{Command, Target, Word};

use super::material::is_test;
use super::runners::{LAUNCHERS, MANAGERS_VALUES, Operands, RUNNERS, Runner, TOOL_FOLDERS, is_task_of};
use super::script::{has_word, program_name, unwrapped};
use crate::policy::paths::files::{Files, Last, Viewer};
use crate::{Facts, FileKind};

/// Where a command runs.
pub struct Setting<'a> {
    project: &'a Path,
    /// Resolved, and all inside the project.
    folders: Vec<PathBuf>,
    files: Files<'a>,
    /// Mocha is in use, which runs every script in a folder, and adds `.js` to a name.
    has_mocha: bool,
}

impl<'a> Setting<'a> {
    /// `None` if the command may run outside the project.
    pub fn new(
        command: &Command,
        project: &'a Path,
        tools: &BTreeSet<String>,
        facts: &'a dyn Facts,
    ) -> Option<Self> {
        let has_mocha = tools.contains("mocha");
        let mut setting = Self { project, folders: Vec::new(), files: Files::new(facts), has_mocha };
        for folder in &command.folders {
            let resolved = setting.inside(folder)?;
            setting.folders.extend(resolved);
        }
        (!setting.folders.is_empty()).then_some(setting)
    }

    /// The first `vouched` words are the project's own, so their flags and operands need not be understood.
    pub fn is_form_of(&self, runner: &Runner, words: &[Word], vouched: usize) -> bool {
        let texts: Vec<_> = words.iter().map_while(Word::text).collect();
        let mut command = runner.command.split(' ').skip(1);
        let Some(mut at) = after_program(runner, &texts) else { return false };
        if runner.tool == "cargo" && texts.get(at).is_some_and(|word| is_toolchain(word)) {
            at += 1;
        }
        let added = words.get(at.max(vouched)..).unwrap_or_default();
        let own = words.get(at..vouched).unwrap_or_default().iter();
        let mut manager = Manager::of(runner, texts.get(at - 1).copied().unwrap_or_default());
        own.clone().filter_map(Word::text).for_each(|word| Manager::pass(&mut manager, runner, word));
        let Some(operands) = self.operands(runner, added, manager) else { return false };
        let mut operands =
            own.filter(|word| word.text().is_some_and(|text| is_subcommand(runner, text))).chain(operands);
        let required = specs(runner).filter_map(|spec| spec.strip_suffix('!'));
        command
            .all(|wanted| operands.next().and_then(Word::text).is_some_and(|word| is_spelling(wanted, word)))
            && required
                .into_iter()
                .all(|flag| texts.iter().skip(at).find(|word| is_decisive(runner, word, flag)) == Some(&flag))
            && self.takes(runner, &operands.collect::<Vec<_>>())
    }

    /// Whether the word names test files, or a folder, that exist in the project.
    pub fn names_tests(&self, word: &Word) -> bool {
        let is_test = |path: &PathBuf| self.files.facts.kind(path).is_some() && self.is_test(path);
        self.paths(word).is_some_and(|paths| !paths.is_empty() && paths.iter().all(is_test))
    }

    /// The same, for a word that could also be taken for a task, as in `make test docs`.
    pub fn is_path_to_tests(&self, word: &Word) -> bool {
        let is_path = |text: &str| text.contains(['/', '.']) || is_test(&Path::new(text).join("_"));
        word.text().is_none_or(is_path) && self.names_tests(word)
    }

    /// The words that are not flags or their values, or `None` if one is not understood.
    fn operands<'w>(
        &self,
        runner: &Runner,
        words: &'w [Word],
        mut manager: Option<Manager>,
    ) -> Option<Vec<&'w Word>> {
        let mut operands = Vec::new();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            match word {
                Word::Unknown(_) => return None,
                // Tools hand what follows to the harness, so flags are still read as flags.
                Word::Text(text) if text == "--" => {}
                Word::Text(text) if text.starts_with('-') => {
                    let after_flag = words.clone();
                    self.flag(runner, text, &mut words)?;
                    match &manager {
                        Some(manager) if !has_word(manager.values, text) => words = after_flag,
                        None if runner.tool == "npm" && loads_next_word(text, after_flag.as_slice()) => {
                            return None;
                        }
                        _ => {}
                    }
                }
                _ => operands.push(word),
            }
            Manager::pass(&mut manager, runner, word.text().unwrap_or_default());
        }
        Some(operands)
    }

    fn flag(&self, runner: &Runner, text: &str, rest: &mut std::slice::Iter<Word>) -> Option<()> {
        let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        // Go's flags are words that take one dash or two.
        let name = name
            .strip_prefix('-')
            .filter(|name| runner.tool == "go" && name.starts_with('-'))
            .unwrap_or(name);
        if let Some(kind) = kind_of(runner, name) {
            return self.value(kind, value, rest);
        }
        let letters =
            text.strip_prefix('-').filter(|_| !["go", "maven", "typescript"].contains(&runner.tool))?;
        for (index, letter) in letters.char_indices() {
            let kind = kind_of(runner, &format!("-{letter}"))?;
            if !kind.is_empty() {
                return self.value(kind, letters.get(index + 1..).filter(|value| !value.is_empty()), rest);
            }
        }
        (!letters.is_empty()).then_some(())
    }

    fn value(&self, kind: &str, attached: Option<&str>, rest: &mut std::slice::Iter<Word>) -> Option<()> {
        // A value that looks like a flag might be read as one by the program that the words are handed on to.
        let mut value = || attached.or_else(|| rest.next()?.text().filter(|value| !value.starts_with('-')));
        let is_understood = match kind {
            "" | "!" => attached.is_none(),
            "?" => true,
            "=" => !value()?.starts_with('@') || attached.is_some(),
            "#" => value().is_some_and(|count| count == "auto" || count.parse::<u32>().is_ok()),
            "~" => is_test(Path::new(&value()?.replace('*', "_"))),
            "/" => self.kinds(value()?)?.iter().all(Option::is_some),
            "%" => value().is_some_and(|value| {
                let is_file = |kinds: Vec<_>| kinds.contains(&Some(FileKind::File));
                let name = value.replace('@', "_");
                ["", ".js"]
                    .iter()
                    .all(|end| self.kinds(&format!("{name}{end}")).is_some_and(|kinds| !is_file(kinds)))
            }),
            words => value()
                .is_some_and(|value| words.trim_start_matches(':').split(',').any(|word| word == value)),
        };
        is_understood.then_some(())
    }

    fn takes(&self, runner: &Runner, operands: &[&Word]) -> bool {
        let texts = || operands.iter().map(|word| word.text().unwrap_or_default());
        let are_tests = |word: &&Word| {
            // Runners expand a quoted pattern themselves.
            let text = word.text().and_then(|text| text.split("::").next()).unwrap_or_default();
            (!text.contains(['*', '?', '[', '{', '(']) || is_test(Path::new(&text.replace('*', "_"))))
                && self.paths(word).is_some_and(|paths| paths.iter().all(|path| self.is_test(path)))
        };
        match runner.operands {
            // `tsc --noEmit false` emits.
            _ if runner.tool == "typescript" && texts().any(|word| word == "false" || word == "null") => {
                false
            }
            Operands::ExistingTests => operands.iter().all(|word| self.names_tests(word)),
            Operands::Paths => operands.iter().all(|word| self.paths(word).is_some()),
            Operands::Tests => operands.iter().all(are_tests),
            Operands::Modules => {
                operands.iter().all(|word| self.names_tests(word) || self.is_test_module(word))
            }
            Operands::Tasks => {
                let mut tasks = texts().filter(|word| word.parse::<u32>().is_err()).peekable();
                tasks.peek().is_some() && tasks.all(|task| is_task_of(runner.class, task))
            }
            Operands::Script => {
                let is_npm = runner.tool == "npm";
                let is_task = |task: &str| {
                    is_task_of(runner.class, task) || is_npm && runner.class == "test" && task == "t"
                };
                // The other runners take a bare word for a further task, and paste arguments into a shell line.
                let is_plain_path = |word: &&Word| {
                    let is_plain =
                        |text: &str| text.contains(['/', '.']) && phasewall_parsers::quote(text) == text;
                    word.text().is_some_and(is_plain) && self.names_tests(word)
                };
                let is_handed_on = |word: &&Word| match (is_npm, runner.class) {
                    (true, "test") => are_tests(word),
                    (true, _) => self.paths(word).is_some(),
                    (false, _) => is_plain_path(word),
                };
                texts().next().is_some_and(is_task) && operands.iter().skip(1).all(is_handed_on)
            }
            Operands::Goals(goals) => {
                let goal = |word| {
                    if runner.tool == "gradle" { str::rsplit(word, ':').next().unwrap_or(word) } else { word }
                };
                let mut named = texts().map(goal).filter(|goal| *goal != "clean").peekable();
                named.peek().is_some() && named.all(|goal| has_word(goals, goal))
            }
        }
    }

    /// Every place that the word could name, or `None` if one lies outside the project.
    fn paths(&self, word: &Word) -> Option<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for folder in &self.folders {
            let below = |name: &str| Some(folder.join(name).to_str()?.to_owned());
            let target = match word {
                // pytest and mypy read further arguments from `@file`, and Go fetches `package@version`.
                Word::Text(text) if text.split("::").next()?.contains('@') => return None,
                Word::Text(text) => Target::Path(below(text.split("::").next()?)?),
                Word::Glob(glob) => Target::Glob(below(glob)?),
                Word::Unknown(_) => return None,
            };
            paths.extend(self.inside(&target)?);
        }
        Some(paths)
    }

    fn kinds(&self, path: &str) -> Option<Vec<Option<FileKind>>> {
        Some(
            self.paths(&Word::Text(path.to_owned()))?
                .iter()
                .map(|path| self.files.facts.kind(path))
                .collect(),
        )
    }

    fn inside(&self, target: &Target) -> Option<Vec<PathBuf>> {
        let reached = self.files.reach(target, Last::Follow, Viewer::default());
        reached
            .iter()
            .map(|reach| reach.path().filter(|path| path.starts_with(self.project)).map(Path::to_owned))
            .collect()
    }

    /// What is not a file is a folder to search, or a filter.
    fn is_test(&self, path: &Path) -> bool {
        let is_named_so = |path: &Path| path.strip_prefix(self.project).is_ok_and(is_test);
        match self.files.facts.kind(path) {
            Some(FileKind::File) => is_named_so(path),
            Some(_) if self.has_mocha => is_named_so(&path.join("_")),
            None if self.has_mocha => ["js", "cjs", "mjs", "ts"].iter().all(|extension| {
                let script = path.with_added_extension(extension);
                self.files.facts.kind(&script).is_none() || is_named_so(&script)
            }),
            _ => true,
        }
    }

    /// `tests.test_app.Case.test_one`. unittest would import, and even call, any other dotted name.
    fn is_test_module(&self, word: &Word) -> bool {
        let parts: Vec<_> = word.text().unwrap_or_default().split('.').collect();
        (1..=parts.len().min(8)).filter_map(|length| parts.get(..length)).any(|module| {
            let module = module.join("/");
            let is_whole = module.split('/').count() == parts.len();
            self.names_tests(&Word::Text(format!("{module}.py")))
                || is_whole && self.names_tests(&Word::Text(module))
        })
    }
}

/// A package manager, for as long as it reads the words itself and does not hand them on to its script.
struct Manager {
    is_npm: bool,
    values: &'static str,
}

impl Manager {
    fn of(runner: &Runner, program: &str) -> Option<Self> {
        let known =
            MANAGERS_VALUES.iter().find(|(name, _)| runner.tool == "npm" && *name == tool_name(program));
        known.map(|(name, values)| Self { is_npm: *name == "npm", values })
    }

    /// npm reads flags up to `--`, and the others up to the script's name.
    fn pass(manager: &mut Option<Self>, runner: &Runner, word: &str) {
        manager.take_if(|manager| if manager.is_npm { word == "--" } else { is_task_of(runner.class, word) });
    }
}

/// To Node and Mocha, `-r` is a module to load.
fn loads_next_word(flag: &str, rest: &[Word]) -> bool {
    let is_operand = |word: &Word| !word.text().is_some_and(|text| text.starts_with('-'));
    !flag.starts_with("--") && flag.ends_with('r') && rest.first().is_some_and(is_operand)
}

/// The tools of the class that a command in one of the project's own scripts starts.
pub fn tools_of(class: &str, words: &[String]) -> Vec<&'static str> {
    let words: Vec<_> = unwrapped(words).iter().map(String::as_str).collect();
    let is_started = |runner: &&Runner| {
        let command = runner.command.split(' ').skip(1);
        let Some(rest) = after_program(runner, &words).and_then(|at| words.get(at..)) else {
            return false;
        };
        let mut needed = command.chain(specs(runner).filter_map(|spec| spec.strip_suffix('!')));
        let names_task = !matches!(runner.operands, Operands::Script | Operands::Tasks)
            || rest.iter().any(|word| is_task_of(class, word));
        names_task && needed.all(|wanted| rest.iter().any(|word| is_spelling(wanted, word)))
    };
    RUNNERS
        .iter()
        .filter(|runner| runner.class == class)
        .filter(is_started)
        .map(|runner| runner.tool)
        .collect()
}

/// Where the program's arguments begin, if the words start it directly or through launchers.
fn after_program(runner: &Runner, words: &[&str]) -> Option<usize> {
    let program = runner.command.split(' ').next()?;
    let mut at = 0;
    let mut launched_by = "";
    loop {
        let rest = words.get(at..)?;
        let name = tool_name(rest.first()?);
        // `python pytest` would run a file of that name, and `unittest` is no program.
        let is_reached = match program {
            "manage.py" => launched_by == "python",
            "unittest" => launched_by == "-m",
            _ => launched_by != "python",
        };
        if is_spelling(program, name) && is_reached {
            return Some(at + 1);
        }
        let (launcher, flags, _) = LAUNCHERS.iter().find(|(launcher, _, tools)| {
            let mut names = [name].into_iter().chain(rest.iter().skip(1).copied());
            (*launcher == "-m") == (launched_by == "python")
                && launched_by != "-m"
                && tools.is_none_or(|tools| has_word(tools, runner.tool))
                && launcher
                    .split(' ')
                    .all(|wanted| names.next().is_some_and(|word| is_spelling(wanted, word)))
        })?;
        at += launcher.split(' ').count();
        at += words.get(at..)?.iter().take_while(|word| has_word(flags, word)).count();
        launched_by = launcher;
    }
}

fn tool_name(word: &str) -> &str {
    let local = TOOL_FOLDERS.iter().find_map(|folder| word.trim_start_matches("./").strip_prefix(folder));
    let name = local.unwrap_or(word);
    if name.contains('/') { word } else { program_name(name) }
}

fn is_spelling(wanted: &str, word: &str) -> bool {
    wanted.split('|').any(|spelling| spelling == word)
}

fn is_subcommand(runner: &Runner, word: &str) -> bool {
    let is_task = match runner.operands {
        Operands::Script | Operands::Tasks => is_task_of(runner.class, word),
        Operands::Goals(goals) => has_word(goals, word),
        _ => false,
    };
    is_task || runner.command.split(' ').skip(1).any(|wanted| is_spelling(wanted, word))
}

/// After `--` a required flag is a file's name, but to cargo. Node also stops reading flags at an operand.
fn is_decisive(runner: &Runner, word: &str, flag: &str) -> bool {
    word == flag
        || (word == "--" && runner.tool != "cargo")
        || (runner.tool == "node" && !word.starts_with('-'))
}

fn is_toolchain(word: &str) -> bool {
    word.strip_prefix('+').is_some_and(|name| !name.contains('/'))
}

fn specs(runner: &Runner) -> impl Iterator<Item = &'static str> {
    runner.flags.iter().flat_map(|flags| flags.split_whitespace())
}

/// What follows the flag's name in the runner's list.
fn kind_of(runner: &Runner, name: &str) -> Option<&'static str> {
    let kinds = specs(runner).filter_map(|spec| spec.strip_prefix(name));
    kinds
        .into_iter()
        .find(|kind| ["", "=", "/", "%", "?", "#", "~", "!"].contains(kind) || kind.starts_with(':'))
}
