//! Whether a removal can be undone.

use std::path::Path;

use phasewall_parsers::{Analysis, EffectKind, Target, pattern};

use super::Survey;
use super::transfers::{self, Transfer};
use crate::FileKind;
use crate::policy::Phase;
use crate::policy::paths::disposable;
use crate::policy::paths::files::{Reach, Viewer};
use crate::policy::paths::zones::Zone;

/// What git finds commits and staged work by.
const GIT_RECORDS: [&str; 6] = ["HEAD", "index", "packed-refs", "refs", "logs", "objects"];

pub fn is_git_record(path: &Path) -> bool {
    let inside = path.iter().skip_while(|name| *name != ".git").nth(1);
    inside.is_some_and(|name| GIT_RECORDS.iter().any(|record| name == *record))
        && path.extension().is_none_or(|extension| extension != "lock")
}

impl Survey<'_> {
    /// Moving a folder aside does not make it throwaway.
    pub(super) fn find_moved_work(&mut self, analysis: &Analysis) {
        let earlier = self.situation.phase.iter().flat_map(|phase| phase.moved);
        self.moved_work.extend(earlier.filter(|path| self.files.is_folder(path)).cloned());
        let remembered = self.moved_work.len();
        let moves =
            transfers::steps(analysis).filter(|step| matches!(step.effect.kind, EffectKind::Move { .. }));
        for Transfer { from, to, .. } in moves.flat_map(|step| transfers::of(step, &self.files)) {
            let is_work = from.path().is_none_or(|from| {
                self.moved_work.iter().any(|moved| {
                    moved.starts_with(from)
                        || (from.starts_with(moved) && self.files.facts.kind(from) != Some(FileKind::File))
                }) || (self.files.is_folder(from) && !self.is_throwaway(from))
            });
            self.moved_work.extend(to.path().filter(|_| is_work).map(Path::to_owned));
        }
        self.footprint.moved.extend(self.moved_work.iter().skip(remembered).cloned());
    }

    fn is_throwaway(&self, path: &Path) -> bool {
        let is_made = |phase: &Phase| path.ancestors().any(|folder| phase.made.contains(folder));
        self.zones.of(path) == Zone::Scratch
            || self.situation.phase.as_ref().is_some_and(is_made)
            || disposable::is_output(path, &self.zones, &self.files)
    }

    /// Whether a removal is a recursive deletion of something that cannot be had again.
    pub(super) fn is_lost(&self, reach: &Reach, target: &Target, recursive: bool, viewer: Viewer) -> bool {
        let Some(path) = reach.path() else { return recursive };
        let holds_moved_work =
            || self.moved_work.iter().any(|moved| moved.starts_with(path) || path.starts_with(moved));
        if let Reach::Tree { names, .. } = reach {
            let names_files =
                !recursive && !names.is_empty() && !names.iter().any(|name| pattern::is_pattern(name));
            let is_spare = || {
                self.zones.below(path) == Zone::Scratch
                    || disposable::are_all_output(path, names, &self.zones, &self.files)
                    || self.is_throwaway(path)
            };
            return !names_files && (holds_moved_work() || !is_spare());
        }
        if !recursive {
            return false;
        }
        let sweeps =
            matches!(target, Target::Glob(glob) if glob.rsplit('/').next().is_some_and(pattern::is_sweeping));
        let is_small = match self.files.facts.kind(path) {
            Some(FileKind::Folder) => self.files.facts.entries(path).is_some_and(|names| names.is_empty()),
            Some(_) => !sweeps,
            // `rm -rf node_modules package-lock.json` names a file that need not be there.
            None if path.extension().is_some() && self.zones.of(path) == Zone::Project => true,
            None => path
                .ancestors()
                .any(|made| self.files.facts.kind(made).is_none() && self.files.may_exist(made, viewer)),
        };
        holds_moved_work() || !(is_small || self.is_throwaway(path))
    }
}
