//! What the line itself does to files, as far as a `cd` or a glob in the same line depends on it.

use std::cell::Cell;
use std::rc::Rc;

use super::paths::{is_within, normalize};
use super::planted::is_treacherous;
use crate::{EffectKind, Target};

pub const BLANKS: [char; 3] = [' ', '\t', '\n'];
const MOST_FOLDERS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Change {
    Removed,
    /// A file may now stand where a folder was to be made.
    Written,
    /// Its mode changed, or it became a link.
    Altered,
}

#[derive(Default)]
pub struct Files {
    /// Where the line has changed something, in order. `None` is anywhere.
    changes: Vec<(Option<String>, Change)>,
    /// Something may have changed, so a listing made before the line says little.
    pub may_be_stale: bool,
    /// Folders in which the line may make a name that looks like a flag or holds a blank.
    planted: Vec<String>,
    /// Folders whose listings were relied on.
    trusted: Vec<String>,
    pub distrusts_listings: bool,
    /// Paths that were printed relative to the folders of that moment.
    pub relative: Vec<(Option<String>, Rc<Vec<Target>>)>,
    pub saw_relative_path: Cell<bool>,
    /// What each `mktemp` printed, and whether it made a folder.
    pub temporary: Vec<(Target, bool)>,
}

impl Files {
    pub fn changes(&self) -> usize {
        self.changes.len()
    }

    /// Whether one of `kinds` of change, after the first `since`, may have hit `path` or a folder above it.
    pub fn has_changed(&self, path: &str, since: usize, kinds: [Change; 2]) -> bool {
        let hits = |place: &Option<String>| place.as_ref().is_none_or(|place| is_within(path, place));
        self.changes.iter().skip(since).any(|(place, change)| kinds.contains(change) && hits(place))
    }

    pub fn trust(&mut self, folder: &str) {
        remember(&mut self.trusted, folder);
    }

    /// Whether a name may have been planted for a glob to find. Order is no help, as commands can run at once.
    pub fn trusted_too_much(&self) -> bool {
        let overlaps = |first: &str, second: &str| is_within(first, second) || is_within(second, first);
        self.planted.iter().any(|planted| self.trusted.iter().any(|trusted| overlaps(planted, trusted)))
    }

    /// `makes_folders` says that what the effect creates is a folder. `cwd` is where the line starts.
    pub fn note(&mut self, kind: &EffectKind, makes_folders: bool, cwd: &str) {
        match kind {
            EffectKind::Remove { target, .. } => self.change(target, Change::Removed),
            EffectKind::Metadata { target, .. } => self.change(target, Change::Altered),
            EffectKind::Create(target) | EffectKind::Edit(target) => {
                if !makes_folders {
                    self.change(target, Change::Written);
                }
                self.plant(target, None, cwd);
            }
            EffectKind::Copy { from, to, .. }
            | EffectKind::Move { from, to, .. }
            | EffectKind::Link { from, to, .. } => {
                if matches!(kind, EffectKind::Move { .. }) {
                    self.change(from, Change::Removed);
                }
                self.change(
                    to,
                    if matches!(kind, EffectKind::Link { .. }) { Change::Altered } else { Change::Written },
                );
                self.plant(to, Some(from), cwd);
            }
            EffectKind::Unproven(_) | EffectKind::GitState(_) => {}
            _ => return,
        }
        self.may_be_stale = true;
    }

    fn change(&mut self, target: &Target, change: Change) {
        self.changes.push((target.base().as_deref().map(normalize), change));
    }

    /// Within the project only a dash counts: a phase that may write there may also run what it likes.
    fn plant(&mut self, written: &Target, source: Option<&Target>, cwd: &str) {
        let Some(base) = written.base() else { return };
        let is_outside = !is_within(&base, cwd);
        let is_odd = |target: &Target| {
            let (Target::Path(path) | Target::Glob(path) | Target::Below { folder: path, .. }) = target
            else {
                return is_outside;
            };
            let path = path.strip_prefix(cwd).unwrap_or(path);
            path.contains("/-") || is_treacherous(path) || (is_outside && path.contains(BLANKS))
        };
        let is_unpacked = is_outside && matches!(written, Target::Below { .. });
        // A folder from scratch brings its names along.
        let is_carried =
            is_outside && source.is_some_and(|from| from.base().is_none_or(|from| !is_within(&from, cwd)));
        if is_odd(written) || source.is_some_and(is_odd) || is_unpacked || is_carried {
            remember(&mut self.planted, &base);
        }
    }
}

/// Adds to a short list of folders, which becomes the root if it grows long.
fn remember(folders: &mut Vec<String>, folder: &str) {
    let folder = normalize(folder);
    if folders.len() >= MOST_FOLDERS {
        *folders = vec!["/".to_owned()];
    } else if !folders.contains(&folder) {
        folders.push(folder);
    }
}
