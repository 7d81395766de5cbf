//! The files as a call will find them: those on disk, and those that the line itself puts in place.
//!
//! Loops and background jobs blur the order of a line, so a path resolves to every place that it
//! could lead to at any moment of the line.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use phasewall_parsers::Target;

use super::pattern;
use crate::{Facts, FileKind};

/// Look-ups for one call. Once they are spent, every path could be anywhere.
const MAX_STEPS: usize = 100_000;
const MAX_MATCHES: usize = 2048;
const MAX_WALKED: usize = 4096;
/// Linux's own limits.
const MAX_LINK_HOPS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;

/// A resolved [`Target`].
#[derive(Debug, Clone, PartialEq)]
pub enum Reach {
    File(PathBuf),
    /// Anything below `folder`, or only the entries whose last name matches one of `names`.
    Tree {
        folder: PathBuf,
        names: Vec<String>,
    },
    Anywhere,
}

impl Reach {
    pub fn all_below(folder: &Path) -> Self {
        Self::Tree { folder: folder.to_owned(), names: Vec::new() }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) | Self::Tree { folder: path, .. } => Some(path),
            Self::Anywhere => None,
        }
    }
}

/// Whether an act goes through a symlink at the end of its path, or works on the link itself.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Last {
    Follow,
    Keep,
}

/// What an effect of the line leaves at a path.
#[derive(Debug, Clone, PartialEq)]
pub enum Arrival {
    File,
    Folder,
    Nothing,
    LinkTo(PathBuf),
    CopyOf(PathBuf),
    /// It could be a link to anywhere.
    Unknown,
    /// Entries below it with these names, or with any, could be links to anywhere.
    UnknownBelow(Vec<String>),
}

/// The effect that is looking. It does not see what it leaves itself.
#[derive(Debug, Clone, Copy, Default)]
pub struct Viewer<'a> {
    pub effect: usize,
    /// The folders that its command may run in.
    pub folders: &'a [Target],
}

pub struct Files<'a> {
    pub facts: &'a dyn Facts,
    arrivals: BTreeMap<PathBuf, Vec<(usize, Arrival)>>,
    steps: Cell<usize>,
}

#[derive(Clone)]
enum Part {
    Name(OsString),
    Pattern(String),
    Here,
    Up,
    Root,
}

/// A path that is resolved as far as `at`. The next part is the last of `rest`.
#[derive(Clone)]
struct Trail {
    at: PathBuf,
    rest: Vec<Part>,
    hops: usize,
}

impl<'a> Files<'a> {
    pub fn new(facts: &'a dyn Facts) -> Self {
        Self { facts, arrivals: BTreeMap::new(), steps: Cell::new(0) }
    }

    /// Notes what an effect leaves at a path, and tells whether that is news.
    pub fn expect(&mut self, effect: usize, path: PathBuf, arrival: Arrival) -> bool {
        let known = self.arrivals.entry(path).or_default();
        self.steps.set(self.steps.get() + known.len());
        let is_news =
            self.steps.get() < MAX_STEPS && !known.iter().any(|old| old.0 == effect && old.1 == arrival);
        if is_news {
            known.push((effect, arrival));
        }
        is_news
    }

    pub fn give_up(&self) {
        self.steps.set(MAX_STEPS);
    }

    pub fn reach(&self, target: &Target, last: Last, viewer: Viewer) -> Vec<Reach> {
        match target {
            Target::Path(path) => self.follow(parts(path, false), last, viewer),
            Target::Glob(glob) => self.follow(parts(glob, true), last, viewer),
            Target::Below { folder, names } => {
                let tree = |reach| match reach {
                    Reach::File(folder) => Reach::Tree { folder, names: names.clone() },
                    other => other,
                };
                self.follow(parts(folder, false), Last::Follow, viewer).into_iter().map(tree).collect()
            }
            Target::Unknown => vec![Reach::Anywhere],
        }
    }

    pub fn reach_path(&self, path: &Path, last: Last, viewer: Viewer) -> Vec<Reach> {
        self.follow(path_parts(path).collect(), last, viewer)
    }

    /// The one place that a path on disk leads to.
    pub fn resolve(&self, path: &Path) -> Option<PathBuf> {
        match self.reach_path(path, Last::Follow, Viewer::default()).pop()? {
            Reach::File(path) => Some(path),
            _ => None,
        }
    }

    /// What the rest of the line leaves at exactly this path.
    pub fn arrivals(&self, path: &Path, viewer: Viewer) -> impl Iterator<Item = &Arrival> {
        let known = self.arrivals.get(path).into_iter().flatten();
        known.filter(move |(effect, _)| *effect != viewer.effect).map(|(_, arrival)| arrival)
    }

    /// What the rest of the line leaves at or below this path.
    pub fn arrivals_below(&self, folder: &Path, viewer: Viewer) -> impl Iterator<Item = (&Path, &Arrival)> {
        let paths = self.arrivals.range(folder.to_owned()..).map(|(path, _)| path.as_path());
        let paths = paths.take_while(move |path| path.starts_with(folder) && self.step());
        paths.flat_map(move |path| self.arrivals(path, viewer).map(move |arrival| (path, arrival)))
    }

    pub fn may_exist(&self, path: &Path, viewer: Viewer) -> bool {
        self.facts.kind(path).is_some()
            || self.arrivals_below(path, viewer).any(|(_, arrival)| *arrival != Arrival::Nothing)
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        self.facts.kind(path) == Some(FileKind::Folder)
    }

    /// The entries below a folder that `names` selects, with all that those hold, or `None` if there
    /// are too many to look at. It follows no symlink, and of folders it lists only the selected.
    pub fn walk(&self, folder: &Path, names: &[String]) -> Option<Vec<(PathBuf, FileKind)>> {
        let (mut found, mut walked) = (Vec::new(), 0);
        let mut open = vec![(folder.to_owned(), false)];
        while let Some((path, within_selected)) = open.pop() {
            let Some(kind) = self.facts.kind(&path) else { continue };
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let selected = within_selected || pattern::selects(names, &name);
            if kind == FileKind::Folder {
                let entries = self.facts.entries(&path)?;
                walked += entries.len();
                open.extend(entries.iter().map(|entry| (path.join(entry), selected)));
            }
            if walked > MAX_WALKED || !self.step() {
                return None;
            }
            if selected {
                found.push((path, kind));
            }
        }
        Some(found)
    }

    fn step(&self) -> bool {
        self.steps.set(self.steps.get() + 1);
        self.steps.get() < MAX_STEPS
    }

    fn follow(&self, mut rest: Vec<Part>, last: Last, viewer: Viewer) -> Vec<Reach> {
        rest.reverse();
        let mut open = vec![Trail { at: PathBuf::from("/"), rest, hops: 0 }];
        let mut reached = Vec::new();
        while let Some(trail) = open.pop() {
            reached.extend(self.advance(trail, last, viewer, &mut open));
            if reached.last() == Some(&Reach::Anywhere) && !self.step() {
                break;
            }
        }
        reached.dedup();
        reached
    }

    /// Follows one trail to its end, or until it only goes on in the branches put on `open`.
    fn advance(&self, mut trail: Trail, last: Last, viewer: Viewer, open: &mut Vec<Trail>) -> Option<Reach> {
        while let Some(part) = trail.rest.pop() {
            if !self.step() || trail.hops > MAX_LINK_HOPS || trail.at.as_os_str().len() > MAX_PATH_BYTES {
                return Some(Reach::Anywhere);
            }
            match part {
                Part::Here => continue,
                Part::Root => trail.at = PathBuf::from("/"),
                Part::Up => drop(trail.at.pop()),
                Part::Pattern(pattern) => return self.expand(trail, pattern, last, viewer, open),
                Part::Name(name) => {
                    trail.at.push(name);
                    if is_the_callers_own(&trail.at) {
                        return through_own_process(trail, viewer, open);
                    }
                    if trail.rest.is_empty() && last == Last::Keep {
                        break;
                    }
                    let Some((targets, may_stay)) = self.links_at(&trail.at, viewer, 0) else {
                        return Some(Reach::Anywhere);
                    };
                    open.extend(targets.iter().map(|target| trail.through(path_parts(target))));
                    if !may_stay {
                        return None;
                    }
                }
            }
        }
        Some(Reach::File(trail.at))
    }

    fn expand(
        &self,
        trail: Trail,
        pattern: String,
        last: Last,
        viewer: Viewer,
        open: &mut Vec<Trail>,
    ) -> Option<Reach> {
        if pattern == "**" {
            // zsh reads it as any depth, and bash as `*`.
            let names = match trail.rest.first() {
                Some(Part::Pattern(name)) => vec![name.clone()],
                Some(Part::Name(name)) => vec![name.to_string_lossy().into_owned()],
                _ => Vec::new(),
            };
            let folder = trail.at.clone();
            return self
                .expand(trail, "*".to_owned(), last, viewer, open)
                .or(Some(Reach::Tree { folder, names }));
        }
        let wants_hidden = pattern.starts_with('.') || pattern.starts_with("\\.");
        let matching = self.names_in(&trail.at, viewer, 0).map(|mut names| {
            names.retain(|name| (wants_hidden || !name.starts_with('.')) && pattern::matches(&pattern, name));
            names
        });
        let Some(mut names) = matching.filter(|names| names.len() <= MAX_MATCHES) else {
            let stays_here = trail.rest.is_empty() && last == Last::Keep;
            return Some(if stays_here {
                Reach::Tree { folder: trail.at, names: vec![pattern] }
            } else {
                Reach::Anywhere
            });
        };
        if names.is_empty() {
            names.push(pattern::unquoted(&pattern));
        }
        for name in names.into_iter().rev() {
            let mut branch = trail.clone();
            branch.rest.push(Part::Name(name.into()));
            open.push(branch);
        }
        None
    }

    fn names_in(&self, folder: &Path, viewer: Viewer, depth: usize) -> Option<Vec<String>> {
        let mut names = if self.is_folder(folder) { self.facts.entries(folder)? } else { Vec::new() };
        self.steps.set(self.steps.get() + names.len() / 8);
        for (path, _) in self.arrivals_below(folder, viewer) {
            let name = path.strip_prefix(folder).ok().and_then(|below| below.iter().next());
            names.extend(name.map(|name| name.to_string_lossy().into_owned()));
        }
        for original in self.originals(folder, viewer, depth)? {
            names.extend(self.names_in(&original, viewer, depth + 1)?);
        }
        names.sort_unstable();
        names.dedup();
        Some(names)
    }

    /// Where a link at `path` may point, and whether `path` may also be no link. `None` is anywhere.
    fn links_at(&self, path: &Path, viewer: Viewer, depth: usize) -> Option<(Vec<PathBuf>, bool)> {
        let mut targets = Vec::from_iter(self.facts.link_target(path));
        if self.arrivals.is_empty() {
            let may_stay = targets.is_empty();
            return Some((targets, may_stay));
        }
        let replaces = |arrival: &Arrival| !matches!(arrival, Arrival::File | Arrival::Folder);
        let may_stay =
            targets.is_empty() || path.ancestors().any(|path| self.arrivals(path, viewer).any(replaces));
        for arrival in self.arrivals(path, viewer) {
            match arrival {
                Arrival::LinkTo(target) if depth == 0 => targets.push(target.clone()),
                // A new link that is then moved may be relative, and so point somewhere else.
                Arrival::LinkTo(_) | Arrival::Unknown => return None,
                _ => {}
            }
        }
        for original in self.originals(path, viewer, depth)? {
            targets.extend(self.links_at(&original, viewer, depth + 1)?.0);
        }
        Some((targets, may_stay))
    }

    /// The paths of which the line makes `path` a copy. `None` if it comes from somewhere unseen.
    fn originals(&self, path: &Path, viewer: Viewer, depth: usize) -> Option<Vec<PathBuf>> {
        let mut originals = Vec::new();
        for folder in path.ancestors() {
            for (effect, arrival) in self.arrivals.get(folder).into_iter().flatten() {
                let below = path.strip_prefix(folder).ok()?;
                let name = below.file_name().map(|name| name.to_string_lossy());
                match arrival {
                    _ if !self.step() => return None,
                    // `mv a b; mv b a` goes round, and after a few copies of copies nothing is new.
                    Arrival::CopyOf(source)
                        if *effect != viewer.effect && depth < self.arrivals.len().min(MAX_LINK_HOPS) =>
                    {
                        originals.push(source.iter().chain(below).collect());
                    }
                    Arrival::UnknownBelow(names)
                        if *effect < viewer.effect
                            && name.is_some_and(|name| pattern::selects(names, &name)) =>
                    {
                        return None;
                    }
                    _ => {}
                }
            }
        }
        Some(originals)
    }
}

impl Trail {
    /// The trail that goes on through a link at the place that this one has reached.
    fn through(&self, target: impl DoubleEndedIterator<Item = Part>) -> Self {
        let mut next = self.clone();
        next.at.pop();
        next.rest.extend(target.rev());
        next.hops += 1;
        next
    }
}

/// These mean something else in each process, so the disk must not be asked about them.
fn is_the_callers_own(path: &Path) -> bool {
    let own = ["/proc/self", "/proc/thread-self", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr"];
    own.iter().any(|own| path.as_os_str() == *own)
}

fn through_own_process(mut trail: Trail, viewer: Viewer, open: &mut Vec<Trail>) -> Option<Reach> {
    let mut name = trail.at.file_name().map(OsString::from);
    let mut next_name = || match trail.rest.pop() {
        Some(Part::Name(name)) => Some(name),
        _ => None,
    };
    if trail.at.starts_with("/proc") {
        name = next_name();
    }
    let name = name.unwrap_or_default();
    let file = match name.to_str().unwrap_or_default() {
        "root" => {
            open.push(trail.through([Part::Root].into_iter()));
            return None;
        }
        "cwd" => {
            for folder in viewer.folders {
                let Target::Path(folder) = folder else { return Some(Reach::Anywhere) };
                open.push(trail.through(parts(folder, false).into_iter()));
            }
            return viewer.folders.is_empty().then_some(Reach::Anywhere);
        }
        "fd" if next_name().is_some_and(|number| number == "1" || number == "2") => {
            PathBuf::from("/dev/stdout")
        }
        "" | "fd" | "stdin" => return Some(Reach::Anywhere),
        "stdout" | "stderr" => PathBuf::from("/dev/stdout"),
        _ => Path::new("/proc/self").join(&name),
    };
    Some(if trail.rest.is_empty() { Reach::File(file) } else { Reach::Anywhere })
}

/// Keeps a closing `/` or `/.`, which makes the name before it a folder to follow.
fn parts(path: &str, is_glob: bool) -> Vec<Part> {
    let part = |name: &str| match name {
        _ if is_glob && pattern::is_pattern(name) => Part::Pattern(name.to_owned()),
        _ if is_glob && name.contains('\\') => plain_part(&pattern::unquoted(name)),
        _ => plain_part(name),
    };
    let inner = path.trim_end_matches('/').split('/').filter(|name| !name.is_empty()).map(part);
    [Part::Root].into_iter().chain(inner).chain(path.ends_with('/').then_some(Part::Here)).collect()
}

fn plain_part(name: &str) -> Part {
    match name {
        "." => Part::Here,
        ".." => Part::Up,
        _ => Part::Name(name.into()),
    }
}

fn path_parts(path: &Path) -> impl DoubleEndedIterator<Item = Part> {
    path.components().map(|component| match component {
        Component::RootDir | Component::Prefix(_) => Part::Root,
        Component::CurDir => Part::Here,
        Component::ParentDir => Part::Up,
        Component::Normal(name) => Part::Name(name.to_owned()),
    })
}
