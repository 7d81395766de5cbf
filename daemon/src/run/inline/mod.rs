//! Tests that stand inside Rust source files, where no glob can protect them.
//!
//! A phase with `!@tests` records them when it begins, and compares them when an event would leave it.

mod source;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::hash::Hash;
use std::path::{Component, Path, PathBuf};

use phasewall_workflows::classes::is_test_material;
use serde::{Deserialize, Serialize};

use self::source::Source;
use crate::git;

/// A larger file is generated, and is not read.
const MAX_FILE_BYTES: u64 = 4 << 20;

type Digest = u64;

/// The test code of one project, by file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct InlineTests(BTreeMap<String, File>);

#[derive(Debug, Serialize, Deserialize)]
struct File {
    /// The conditions on the `mod` lines that lead here from a crate's root. `None` if none was found to.
    route: Option<Digest>,
    items: Vec<Item>,
}

/// A test, or something else that is there for tests alone.
#[derive(Debug, Serialize, Deserialize)]
struct Item {
    name: String,
    digest: Digest,
    is_test: bool,
}

#[derive(Clone, Copy)]
struct Located<'a> {
    path: &'a str,
    route: Option<Digest>,
    item: &'a Item,
}

impl InlineTests {
    pub fn of(project: &Path) -> Self {
        let (mut sources, mut roots) = (BTreeMap::new(), Vec::new());
        for (path, text) in rust_files(project) {
            if path.ends_with("Cargo.toml") {
                roots.extend(named_roots(&path, &text));
                continue;
            }
            if is_usual_root(project, &path) {
                roots.push(path.clone());
            }
            if ["test", "quickcheck", "mod"].iter().any(|word| text.contains(word)) {
                sources.insert(path, Source::read(&text));
            }
        }
        let routes = routes(roots, &sources);
        let files =
            sources.into_iter().filter(|(_, source)| !source.items.is_empty()).map(|(path, source)| {
                let file = File { route: routes.get(&path).copied(), items: source.items };
                (path.to_string_lossy().into_owned(), file)
            });
        Self(files.collect())
    }

    /// One line for each item that is not as it was. Items may move, and tests may be added.
    pub fn changes(&self, now: &Self) -> Vec<String> {
        let in_place = |at: &Located| (at.path.to_owned(), at.item.digest, at.route);
        let (before, after) = unmatched(self.located(), now.located(), in_place);
        let (before, after) = unmatched(before, after, |at| (at.item.digest, at.route));
        let (routed, unrouted): (Vec<_>, _) = before.into_iter().partition(|at| at.route.is_some());
        let (lost, after) = unmatched(unrouted, after, |at| at.item.digest);
        // What stands in a file of tests is for `writable` to judge, and a person may have let an edit pass.
        let is_inline = |at: &Located| !is_test_material(Path::new(at.path));
        let gone: Vec<_> = routed.into_iter().chain(lost.into_iter().filter(is_inline)).collect();

        let digests: HashSet<_> = after.iter().map(|at| at.item.digest).collect();
        let names = |items: &[Located]| -> HashSet<String> { items.iter().map(Located::label).collect() };
        let (old_names, new_names) = (names(&gone), names(&after));
        let mut lines = BTreeSet::new();
        for at in &gone {
            let fate = match () {
                () if digests.contains(&at.item.digest) => "is no longer compiled as it was",
                () if new_names.contains(&at.label()) => "was changed",
                () => "is gone",
            };
            lines.insert(format!("{} {fate}", at.label()));
        }
        // A new helper can take the place of the code under test.
        let known: HashSet<_> = self.located().iter().map(|at| at.item.digest).collect();
        let added =
            after.iter().filter(|at| is_inline(at) && !at.item.is_test && !known.contains(&at.item.digest));
        let added = added.map(Located::label).filter(|label| !old_names.contains(label));
        lines.into_iter().chain(added.map(|label| format!("{label} was added to the test code"))).collect()
    }

    fn located(&self) -> Vec<Located<'_>> {
        let files = self.0.iter();
        files
            .flat_map(|(path, file)| file.items.iter().map(|item| Located { path, route: file.route, item }))
            .collect()
    }
}

impl Located<'_> {
    fn label(&self) -> String {
        format!("{}: `{}`", self.path.escape_debug(), self.item.name)
    }
}

/// Whether a Rust file's test code differs from what it was in the commit `base`.
pub fn differ_since(project: &Path, base: &str, path: &Path) -> bool {
    let digests = |text: Option<String>| -> BTreeSet<Digest> {
        Source::read(&text.unwrap_or_default()).items.iter().map(|item| item.digest).collect()
    };
    is_rust(path) && digests(git::text_at(project, base, path)) != digests(text_of(&project.join(path)))
}

/// What is left of each list once the items with equal keys have been paired off.
fn unmatched<'a, K: Eq + Hash>(
    before: Vec<Located<'a>>,
    after: Vec<Located<'a>>,
    key: impl Fn(&Located) -> K,
) -> (Vec<Located<'a>>, Vec<Located<'a>>) {
    let mut spare: HashMap<K, Vec<Located>> = HashMap::new();
    after.into_iter().for_each(|at| spare.entry(key(&at)).or_default().push(at));
    let unpaired = before.into_iter().filter(|at| spare.get_mut(&key(at)).and_then(Vec::pop).is_none());
    let before = unpaired.collect();
    let mut after: Vec<_> = spare.into_values().flatten().collect();
    after.sort_by_key(|at| (at.path, &at.item.name));
    (before, after)
}

fn is_rust(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs")
}

fn text_of(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_FILE_BYTES)?;
    fs::read_to_string(file).ok()
}

/// The sources and manifests that are neither hidden nor ignored by git, with paths from the project.
fn rust_files(project: &Path) -> impl Iterator<Item = (PathBuf, String)> {
    let top = project.to_path_buf();
    let is_foreign = move |folder: &Path| {
        let is_build_output = folder.ends_with("target") && folder.with_file_name("Cargo.toml").exists();
        is_build_output || folder.join(".git").is_file() && git::worktree_at(folder, &top).is_some()
    };
    ignore::WalkBuilder::new(project)
        .parents(false)
        .require_git(false)
        .filter_entry(move |entry| {
            !entry.file_type().is_some_and(|kind| kind.is_dir() && is_foreign(entry.path()))
        })
        .build()
        .flatten()
        .filter(|entry| is_rust(entry.path()) || entry.file_name() == "Cargo.toml")
        .filter_map(move |entry| {
            Some((entry.path().strip_prefix(project).ok()?.into(), text_of(entry.path())?))
        })
}

/// Whether Cargo takes the file for a library or a program without being told.
fn is_usual_root(project: &Path, path: &Path) -> bool {
    let Some(src) = path.ancestors().find(|folder| folder.ends_with("src")) else { return false };
    let within: Vec<_> = path.iter().skip(src.iter().count()).filter_map(|name| name.to_str()).collect();
    matches!(within.as_slice(), ["lib.rs" | "main.rs"] | ["bin", _] | ["bin", _, "main.rs"])
        && project.join(src).with_file_name("Cargo.toml").exists()
}

fn named_roots(manifest: &Path, text: &str) -> Vec<PathBuf> {
    let Ok(document) = text.parse::<toml_edit::DocumentMut>() else { return Vec::new() };
    let programs = document.get("bin").and_then(|bins| bins.as_array_of_tables()).into_iter().flatten();
    let targets = programs.chain(document.get("lib").and_then(|lib| lib.as_table()));
    targets.filter_map(|target| Some(beside(manifest, target.get("path")?.as_str()?.as_ref()))).collect()
}

/// The files that `mod` lines lead to from the roots, each with the sum of the conditions on the way.
fn routes(mut roots: Vec<PathBuf>, sources: &BTreeMap<PathBuf, Source>) -> HashMap<PathBuf, Digest> {
    roots.sort();
    let mut found = HashMap::new();
    let mut pending: Vec<(PathBuf, Digest)> = roots.into_iter().map(|root| (root, 0)).collect();
    while let Some((path, route)) = pending.pop() {
        let Some(source) = sources.get(&path).filter(|_| !found.contains_key(&path)) else { continue };
        // The modules of `a.rs` lie in `a/`, and those of a root or a `mod.rs` beside it.
        let own = Path::new(path.file_stem().unwrap_or_default());
        for module in &source.modules {
            let below = module.files.iter().map(|file| beside(&path, &own.join(file)));
            let mut files = below.chain(module.files.iter().map(|file| beside(&path, file)));
            let file = files.find(|file| sources.contains_key(file));
            pending.extend(file.map(|file| (file, route.wrapping_add(module.conditions))));
        }
        found.insert(path, route);
    }
    found
}

fn beside(file: &Path, relative: &Path) -> PathBuf {
    let mut path = file.with_file_name("");
    for part in relative.components() {
        match part {
            Component::ParentDir => drop(path.pop()),
            Component::Normal(name) => path.push(name),
            _ => {}
        }
    }
    path
}
