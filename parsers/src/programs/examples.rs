//! Runs the examples in the tables, and checks the tables' notation.

use std::collections::BTreeSet;
use std::fs;

use super::acts;
use super::table::{Block, Rules};
use crate::{EffectKind, Surroundings, Target, analyze};

const PROJECT: &str = "/home/dev/project";
/// Effects that an example need not mention.
const QUIET: [&str; 5] = ["read", "inspect", "load", "fetch", "variable"];

/// A project on the branch `topic`, with `notes.txt`, `app.py`, `src/` and the git aliases `wipe`, `lg`, `nuke`.
struct Project;

impl Surroundings for Project {
    fn cwd(&self) -> &str {
        PROJECT
    }

    fn variable(&self, name: &str) -> Option<String> {
        (name == "HOME").then(|| "/home/dev".to_owned())
    }

    fn exists(&self, path: &str) -> bool {
        self.is_folder(path) || ["notes.txt", "app.py", "package.json"].contains(&relative(path))
    }

    fn is_folder(&self, path: &str) -> bool {
        [".", "src", ".git", "/tmp"].contains(&relative(path))
    }

    fn entries(&self, _folder: &str) -> Option<Vec<String>> {
        Some(vec!["notes.txt".to_owned(), "app.py".to_owned(), "src".to_owned()])
    }

    fn git_alias(&self, _folder: &str, name: &str) -> Option<String> {
        let aliases = [("wipe", "reset --hard"), ("lg", "log --format='%h %s'"), ("nuke", "!git clean -fd")];
        aliases.iter().find(|(alias, _)| *alias == name).map(|(_, text)| (*text).to_owned())
    }

    fn git_branch(&self, _folder: &str) -> Option<String> {
        Some("topic".to_owned())
    }
}

fn relative(path: &str) -> &str {
    let inside = path.strip_prefix(PROJECT).map(|rest| rest.trim_start_matches('/').trim_start_matches("./"));
    match inside.unwrap_or(path).trim_end_matches("/.").trim_end_matches('/') {
        "" => ".",
        path => path,
    }
}

/// An effect as the examples spell it, and the file that it reaches.
fn spell(kind: &EffectKind) -> (&'static str, Option<&Target>) {
    match kind {
        EffectKind::Read(target) => ("read", Some(target)),
        EffectKind::Inspect(target) => ("inspect", Some(target)),
        EffectKind::Load(target) => ("load", Some(target)),
        EffectKind::Create(target) => ("create", Some(target)),
        EffectKind::Edit(target) => ("edit", Some(target)),
        EffectKind::Metadata { target, .. } => ("metadata", Some(target)),
        EffectKind::Remove { target, recursive: false } => ("remove", Some(target)),
        EffectKind::Remove { target, recursive: true } => ("remove-tree", Some(target)),
        EffectKind::Copy { to, .. } => ("copy", Some(to)),
        EffectKind::Move { to, .. } => ("move", Some(to)),
        EffectKind::Link { to, .. } => ("link", Some(to)),
        EffectKind::GitState(target) => ("git-state", Some(target)),
        EffectKind::Fetch => ("fetch", None),
        EffectKind::Remote { publishes: false } => ("remote", None),
        EffectKind::Remote { publishes: true } => ("publish", None),
        EffectKind::Signal(_) => ("signal", None),
        EffectKind::Unproven(_) => ("unproven", None),
        EffectKind::Irreversible(_) => ("irreversible", None),
        EffectKind::UnseenCode => ("unseen", None),
        EffectKind::Unparsed(_) => ("unparsed", None),
        EffectKind::ShowsSecret(_) => ("secret", None),
        EffectKind::ReadsVariable(_) => ("variable", None),
        EffectKind::AgentCommand => ("agent", None),
        EffectKind::ChangesGuard(_) => ("guard", None),
    }
}

fn spell_target(target: &Target) -> String {
    match target {
        Target::Path(path) | Target::Glob(path) => relative(path).to_owned(),
        Target::Below { folder, names } => format!("{}/**{}", relative(folder), names.join("|")),
        Target::Unknown => "?".to_owned(),
    }
}

/// Says how `LINE => EFFECTS` fails, if it does. An effect may name its file (`edit:notes.txt`), and
/// `!` after it requires that it is beyond the program's normal job.
fn failure(example: &str) -> Option<String> {
    let (line, expected) = example.rsplit_once(" => ").unwrap_or((example, ""));
    let mut found = BTreeSet::new();
    let mut loud = BTreeSet::new();
    for effect in analyze(&line.replace('⏎', "\n"), &Project).effects() {
        let (name, target) = spell(&effect.kind);
        for spelling in
            [Some(name.to_owned()), target.map(|target| format!("{name}:{}", spell_target(target)))]
        {
            found.extend(
                spelling.iter().filter(|_| !effect.normal_job).map(|spelling| format!("{spelling}!")),
            );
            found.extend(spelling);
        }
        loud.extend((!QUIET.contains(&name)).then_some(name));
    }
    let expected: Vec<&str> = expected.split_whitespace().collect();
    let is_expected = |name: &&str| expected.iter().any(|word| word.split([':', '!']).next() == Some(name));
    let holds = expected.iter().all(|word| found.contains(*word)) && loud.iter().all(is_expected);
    (!holds).then(|| format!("{example}\n    found {found:?}"))
}

fn tables() -> Vec<String> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/programs/tables")).unwrap();
    folder.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
}

#[test]
fn every_example_has_exactly_its_effects() {
    let tables = tables();
    let examples =
        tables.iter().flat_map(|table| table.lines()).filter_map(|line| line.trim().strip_prefix("> "));
    let failures: Vec<String> = examples.filter_map(failure).collect();
    assert!(failures.is_empty(), "{} examples fail:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn a_wrong_example_fails() {
    for example in ["rm notes.txt", "cat notes.txt => edit", "rm a => remove:b", "rm a => remove!"] {
        assert!(failure(example).is_some(), "{example}");
    }
}

#[test]
fn every_program_has_an_example() {
    for table in tables() {
        for entry in table.split("\nprogram ").skip(1) {
            let own_lines = entry.split("\ngroup ").next().unwrap();
            assert!(own_lines.contains("  > "), "no example for {}", entry.lines().next().unwrap());
        }
    }
}

#[test]
fn every_line_is_in_the_notation() {
    fn check(block: Block) {
        let rules = Rules::of(block);
        assert_eq!(rules.fault, None);
        assert!(
            ["", "digits", "numbers", "digests", "names", "unseen", "paths", "input", "lines"]
                .contains(&rules.prints),
            "{}",
            rules.prints
        );
        let flags = rules.flags.iter().map(|flag| flag.acts);
        let lists =
            flags.chain(rules.operands.iter().map(|rule| rule.acts)).chain([rules.always, rules.does]);
        for (name, clause) in lists.flat_map(acts::split) {
            assert!(acts::named(name).is_some(), "no act is named `{name}`");
            let needs_clause = ["unproven", "irreversible", "guard", "secret"].contains(&name);
            assert!(!needs_clause || !clause.is_empty(), "`{name}` needs a clause in {block:?}");
        }
        rules.commands.into_iter().chain(rules.modes).for_each(check);
    }
    Block::all().for_each(check);
}
