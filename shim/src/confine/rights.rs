//! What a confined command may change: the policy's boundary, and the caches that tools need.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use phasewall_protocol::{Grant, RunView};
use phasewall_sandbox::Change;
use phasewall_workflows::policy::{Operation, Refusal, Writable};

use super::caches::{self, Trust};

/// Other people's packages lie here, and some of them ship files with protected names.
const DEPENDENCY_FOLDERS: [&str; 5] = ["node_modules", ".venv", "venv", "vendor", "target"];
const MAX_SYMLINKS: usize = 40;

/// Why a change is refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Why {
    Phase,
    Outside,
    Protected,
    /// The phase that now holds is not known.
    Suspended,
}

pub struct Rights {
    grant: Grant,
    home: PathBuf,
    /// An agent's own files and folders.
    extra: Vec<PathBuf>,
    is_suspended: bool,
    /// These two are found only when a command first writes outside the project and scratch.
    caches: OnceCell<Vec<PathBuf>>,
    git_folders: OnceCell<Vec<PathBuf>>,
}

impl Rights {
    pub fn new(grant: Grant, home: &Path, extra: &[PathBuf]) -> Self {
        let extra = extra.iter().filter_map(|path| resolve(path, |link| is_open(&grant, link))).collect();
        let home = home.canonicalize().unwrap_or_else(|_| home.into());
        Self {
            grant,
            home,
            extra,
            is_suspended: false,
            caches: OnceCell::new(),
            git_folders: OnceCell::new(),
        }
    }

    /// A line that began as unproven stays so, whatever a later phase would make of it.
    pub fn renew(&mut self, grant: Grant) {
        let grant = Grant { unproven: grant.unproven || self.grant.unproven, ..grant };
        *self = Self::new(grant, &self.home, &self.extra);
    }

    pub fn suspend(&mut self) {
        self.is_suspended = true;
    }

    pub fn run(&self) -> Option<&RunView> {
        self.grant.run.as_ref()
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn writable(&self) -> &Writable {
        self.grant.boundary.writable()
    }

    /// The innermost of the run's projects that holds a path.
    pub fn project_of(&self, path: &Path) -> Option<&Path> {
        let around = self.grant.boundary.projects().iter().filter(|project| path.starts_with(project));
        around.max_by_key(|project| project.as_os_str().len()).map(PathBuf::as_path)
    }

    pub fn check(&self, path: &Path, change: Change) -> Result<(), Why> {
        let project = self.project_of(path);
        match self.ask_boundary(path, change) {
            Err(Refusal::Protected) => Err(Why::Protected),
            Ok(()) if self.is_anchor(path, change) => Err(Why::Protected),
            _ if is_below_any(&self.extra, path, change) => Ok(()),
            _ if self.is_suspended && project.is_some() => Err(Why::Suspended),
            Ok(()) => Ok(()),
            Err(Refusal::Phase) => {
                let is_needed = |project: &Path| {
                    (self.grant.git && path.starts_with(project.join(".git")))
                        || caches::is_in_project(path, project, self.trust())
                };
                if project.is_some_and(is_needed) { Ok(()) } else { Err(Why::Phase) }
            }
            Err(Refusal::Outside) => self.check_outside(path, change),
        }
    }

    fn check_outside(&self, path: &Path, change: Change) -> Result<(), Why> {
        if self.git_folders().iter().any(|folder| path.starts_with(folder)) {
            let may_commit = self.grant.git || *self.writable() == Writable::Everything;
            return if may_commit && !self.is_suspended { Ok(()) } else { Err(Why::Phase) };
        }
        let is_anothers = self.grant.boundary.neighbours().any(|project| overlap(project, path));
        if !is_anothers && is_below_any(self.caches(), path, change) { Ok(()) } else { Err(Why::Outside) }
    }

    fn trust(&self) -> Trust {
        if self.grant.unproven { Trust::Unproven } else { Trust::Vouched }
    }

    fn ask_boundary(&self, path: &Path, change: Change) -> Result<(), Refusal> {
        let operation = match change {
            Change::Write => Operation::Write,
            Change::MakeFolder => Operation::MakeFolder,
            Change::Remove => Operation::Remove,
            Change::RemoveFolder => Operation::RemoveFolder,
            Change::Link => Operation::Link,
        };
        let boundary = &self.grant.boundary;
        boundary.allows(path, operation).or_else(|refusal| {
            let stand_in = if refusal == Refusal::Protected { self.stand_in(path) } else { None };
            boundary.allows(&stand_in.ok_or(refusal)?, operation)
        })
    }

    /// For a path in a dependency or a cache that is protected by its name alone, a plain name there.
    fn stand_in(&self, path: &Path) -> Option<PathBuf> {
        if self.grant.boundary.protected_paths().iter().any(|fixed| overlap(fixed, path)) {
            return None;
        }
        let mut folders = path.ancestors().skip(1);
        let folder = match self.project_of(path) {
            Some(project) => folders
                .take_while(|folder| *folder != project)
                .filter(|folder| DEPENDENCY_FOLDERS.iter().any(|name| folder.ends_with(name)))
                .last(),
            None => folders.find(|folder| self.caches().iter().any(|cache| cache == folder)),
        };
        Some(folder?.join("file"))
    }

    /// Whether the change would move or replace a place that grants are made from, and so widen the next.
    fn is_anchor(&self, path: &Path, change: Change) -> bool {
        let mut anchors =
            self.grant.sockets.iter().map(PathBuf::as_path).chain(self.grant.boundary.scratch_folders());
        !matches!(change, Change::Write | Change::MakeFolder)
            && anchors.any(|anchor| anchor.starts_with(path))
    }

    fn caches(&self) -> &[PathBuf] {
        self.caches.get_or_init(|| {
            let named = caches::outside_project(&self.home, self.trust());
            let is_open = |link: &Path| {
                is_open(&self.grant, link)
                    || named.iter().any(|cache| link.starts_with(cache) && link != cache)
            };
            let resolved = named.iter().filter_map(|cache| resolve(cache, is_open));
            resolved.filter(|cache| !self.home.starts_with(cache)).collect()
        })
    }

    /// The git folders that lie outside the project, as those of a worktree or a submodule do.
    fn git_folders(&self) -> &[PathBuf] {
        self.git_folders.get_or_init(|| {
            let named_in = |file: &Path, label: &str| {
                let text = fs::read_to_string(file).ok()?;
                let folder = file.parent()?.join(text.strip_prefix(label)?.trim()).canonicalize().ok()?;
                folder.join("HEAD").is_file().then_some(folder)
            };
            let projects = self.grant.boundary.projects().iter();
            let own = projects.filter_map(|project| named_in(&project.join(".git"), "gitdir:"));
            own.flat_map(|folder| [named_in(&folder.join("commondir"), ""), Some(folder)]).flatten().collect()
        })
    }
}

/// Whether the change lies in one of these places, or makes a folder on the way to one.
fn is_below_any(places: &[PathBuf], path: &Path, change: Change) -> bool {
    places.iter().any(|place| match change {
        Change::MakeFolder if place.starts_with(path) => true,
        // The place's own name must never come to lead somewhere else.
        Change::Link if place == path => false,
        _ => path.starts_with(place),
    })
}

/// Whether some phase lets a confined command put a link here.
fn is_open(grant: &Grant, link: &Path) -> bool {
    matches!(grant.boundary.allows(link, Operation::Link), Ok(()) | Err(Refusal::Phase))
}

fn overlap(one: &Path, other: &Path) -> bool {
    let folded = |path: &Path| PathBuf::from(path.as_os_str().to_ascii_lowercase());
    let (one, other) = (folded(one), folded(other));
    one.starts_with(&other) || other.starts_with(&one)
}

/// Follows a path's symlinks, unless one of them lies where a confined command could have put it.
fn resolve(path: &Path, is_open: impl Fn(&Path) -> bool) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_SYMLINKS {
        let outermost_first = path.ancestors().collect::<Vec<_>>().into_iter().rev();
        let Some((link, target)) =
            { outermost_first }.find_map(|link| Some((link, fs::read_link(link).ok()?)))
        else {
            return Some(plain(&path));
        };
        if is_open(&plain(link)) {
            return None;
        }
        path = link.parent()?.join(target).join(path.strip_prefix(link).ok()?).components().collect();
    }
    None
}

/// Drops `..` from a path whose folders are not symlinks.
fn plain(path: &Path) -> PathBuf {
    path.iter().fold(PathBuf::new(), |mut plain, name| {
        if name == ".." {
            plain.pop();
        } else {
            plain.push(name);
        }
        plain
    })
}
