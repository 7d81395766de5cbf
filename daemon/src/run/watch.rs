//! Finds the files that calls really changed, for interrupts and for a run's summary.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use phasewall_workflows::classes::is_test_material;
use phasewall_workflows::definition::{Interrupt, Workflow};
use phasewall_workflows::verdict::Footprint;
use serde::{Deserialize, Serialize};

use super::{Charter, inline};
use crate::git;

/// Too large to look through, and never what a workflow means.
const SKIPPED_FOLDERS: [&str; 5] = [".git", "node_modules", "target", ".venv", "__pycache__"];

/// A file's inode, size and time of last change. `None` where there is no file.
type Stamp = Option<(u64, u64, i64, i64)>;

/// The files that an interrupt matches, as they were before a call that may change them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Watch {
    pub branch: Option<String>,
    project: PathBuf,
    /// What the call said that it would change. Paths are relative to the project.
    named: BTreeSet<PathBuf>,
    before: BTreeMap<PathBuf, Stamp>,
    /// The call could change anything, so `before` holds every file that matches.
    complete: bool,
}

/// Every file of a project that an interrupt matches, as it is now.
pub struct Listing(Vec<(PathBuf, Stamp)>);

impl Listing {
    pub fn of(workflow: &Workflow, project: &Path) -> Self {
        let stamped = |path: PathBuf| (path.clone(), stamp(&project.join(path)));
        Self(matching_files(workflow, project).into_iter().map(stamped).collect())
    }
}

impl Watch {
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    pub fn needs_listing(watch: Option<&Self>, footprint: &Footprint) -> bool {
        !watch.is_some_and(Self::is_complete)
            && (footprint.opaque || footprint.changed.iter().any(|path| path.is_dir()))
    }

    /// Adds a call that is about to run to what is being watched.
    pub fn extend(
        watch: &mut Option<Self>,
        workflow: &Workflow,
        branch: Option<String>,
        project: &Path,
        footprint: &Footprint,
        listing: Option<Listing>,
    ) {
        let inside = footprint.changed.iter().filter_map(|path| path.strip_prefix(project).ok());
        let matches = matcher(workflow);
        let named: Vec<_> = inside.filter(|path| matches(path)).map(Path::to_path_buf).collect();
        let opaque = Self::needs_listing(watch.as_ref(), footprint);
        if named.is_empty() && !opaque {
            return;
        }
        let watch = watch.get_or_insert_with(|| Self {
            branch: None,
            project: project.to_path_buf(),
            named: BTreeSet::new(),
            before: BTreeMap::new(),
            complete: false,
        });
        watch.branch = branch;
        let others =
            if opaque { listing.unwrap_or_else(|| Listing::of(workflow, project)).0 } else { Vec::new() };
        for (path, stamp) in named.iter().map(|path| (path.clone(), stamp(&project.join(path)))).chain(others)
        {
            watch.before.entry(path).or_insert(stamp);
        }
        watch.complete |= opaque;
        watch.named.extend(named);
    }

    /// Once the host reports the call as done, what it named counts even if it looks the same.
    pub fn changed(&self, workflow: &Workflow, call_is_done: bool) -> Vec<PathBuf> {
        let now = if self.complete { matching_files(workflow, &self.project) } else { Vec::new() };
        let differs = |path: &&PathBuf| {
            call_is_done && self.named.contains(*path)
                || self.before.get(*path).copied().flatten() != stamp(&self.project.join(path))
        };
        self.before.keys().chain(&now).filter(differs).cloned().collect()
    }
}

/// The tests and runner settings that were changed, added or removed since the run started.
pub fn changed_tests(project: &Path, charter: &Charter) -> Vec<PathBuf> {
    // The kernel stamps files from a clock that lags by a few milliseconds.
    let start = charter.started_at.as_millisecond() - 10;
    let is_recent = |path: &PathBuf| {
        stamp(&project.join(path))
            .is_none_or(|(_, _, seconds, nanos)| seconds * 1000 + nanos / 1_000_000 >= start)
    };
    let candidates = charter.base.as_ref().and_then(|base| {
        // A project need not ignore what its tools make.
        let added = git::untracked(project)?.into_iter().filter(|path| !path.iter().any(is_skipped));
        Some(git::changed_since(project, base)?.into_iter().chain(added).collect::<Vec<_>>())
    });
    let candidates = candidates.unwrap_or_else(|| files(project).collect());
    let holds_tests = |path: &PathBuf| {
        is_test_material(path)
            || charter.base.as_ref().is_some_and(|base| inline::differ_since(project, base, path))
    };
    candidates.into_iter().filter(is_recent).filter(holds_tests).collect()
}

fn matcher(workflow: &Workflow) -> impl Fn(&Path) -> bool {
    let matchers: Vec<_> = workflow.interrupts.values().map(Interrupt::matcher).collect();
    move |path| matchers.iter().any(|matches| matches(path))
}

fn matching_files(workflow: &Workflow, project: &Path) -> Vec<PathBuf> {
    let matches = matcher(workflow);
    files(project).filter(|path| matches(path)).collect()
}

fn is_skipped(name: &OsStr) -> bool {
    SKIPPED_FOLDERS.iter().any(|skipped| name == *skipped)
}

fn files(project: &Path) -> impl Iterator<Item = PathBuf> {
    ignore::WalkBuilder::new(project)
        .standard_filters(false)
        .filter_entry(|entry| !is_skipped(entry.file_name()))
        .build()
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
        .filter_map(move |entry| Some(entry.path().strip_prefix(project).ok()?.to_path_buf()))
}

fn stamp(path: &Path) -> Stamp {
    let found = path.symlink_metadata().ok()?;
    Some((found.ino(), found.size(), found.ctime(), found.ctime_nsec()))
}
