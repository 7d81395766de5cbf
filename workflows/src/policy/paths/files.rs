//! The files as a call will find them: those on disk, and those that the line itself puts in place.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use phasewall_parsers::{Target, pattern};

use crate::{Facts, FileKind};

/// Look-ups for one call. Once they are spent, every path could be anywhere.
const MAX_STEPS: usize = 100_000;
/// Asking git starts a process.
const STEPS_FOR_GIT: usize = 400;
const MAX_WALKED: usize = 4096;
/// Linux's own limit.
pub(super) const MAX_LINK_HOPS: usize = 40;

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
    tracked: RefCell<BTreeMap<PathBuf, bool>>,
}

impl<'a> Files<'a> {
    pub fn new(facts: &'a dyn Facts) -> Self {
        Self { facts, arrivals: BTreeMap::new(), steps: Cell::new(0), tracked: RefCell::default() }
    }

    /// Notes what an effect leaves at a path, and tells whether that is news.
    pub fn expect(&mut self, effect: usize, path: PathBuf, arrival: Arrival) -> bool {
        let known = self.arrivals.entry(path).or_default();
        self.steps.set(self.steps.get() + known.len());
        // Of two effects that leave the same, every viewer sees at least one.
        let same: Vec<usize> = known.iter().filter(|(_, old)| *old == arrival).map(|(by, _)| *by).collect();
        let is_news = self.steps.get() < MAX_STEPS && same.len() < 2 && !same.contains(&effect);
        if is_news {
            known.push((effect, arrival));
        }
        is_news
    }

    pub fn give_up(&self) {
        self.steps.set(MAX_STEPS);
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

    /// Whether it is a folder on disk, or one that the rest of the line fills.
    pub fn may_hold_entries(&self, path: &Path, viewer: Viewer) -> bool {
        self.is_folder(path)
            || (!self.arrivals.is_empty()
                && self.names_in(path, viewer, 0).is_none_or(|names| !names.is_empty()))
    }

    pub fn holds_tracked_files(&self, path: &Path) -> bool {
        *self.tracked.borrow_mut().entry(path.to_owned()).or_insert_with(|| {
            self.facts.kind(path).is_some() && {
                self.steps.set(self.steps.get() + STEPS_FOR_GIT);
                !self.step() || self.facts.holds_tracked_files(path)
            }
        })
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

    pub(super) fn step(&self) -> bool {
        self.steps.set(self.steps.get() + 1);
        self.steps.get() < MAX_STEPS
    }

    pub fn names_in(&self, folder: &Path, viewer: Viewer, depth: usize) -> Option<Vec<String>> {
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
    pub fn links_at(&self, path: &Path, viewer: Viewer, depth: usize) -> Option<(Vec<PathBuf>, bool)> {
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
