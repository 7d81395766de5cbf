//! Whether a write reaches a protected path.

use std::path::Path;

use phasewall_parsers::pattern;

use super::Survey;
use crate::FileKind;
use crate::policy::deed::{Act, Cause, Row};
use crate::policy::paths::files::{Arrival, Reach, Viewer};
use crate::policy::paths::protected::Protected;
use crate::policy::paths::zones::Zone;

impl<'a> Survey<'a> {
    pub(super) fn protected(&self) -> &Protected {
        self.protected.get_or_init(|| Protected::all(self.situation.places, &self.zones, &self.files))
    }

    fn mentions_protected(&self) -> bool {
        *self.mentions_protected.get_or_init(|| self.protected().is_mentioned_in(self.line))
    }

    /// Adds a deed if the write reaches a protected path, or a folder that holds one.
    pub(super) fn guard(
        &mut self,
        reach: &Reach,
        zone: Zone,
        act: Act,
        source: Option<&Reach>,
        viewer: Viewer,
        cause: Cause<'a>,
    ) {
        // The analysis tells by the key whether the setting runs a program.
        if cause.by == "git config" && reach.path().is_some_and(|path| path.ends_with(".gitconfig")) {
            return;
        }
        let protected = match zone {
            Zone::Scratch => {
                self.protected_in_scratch.get_or_init(|| Protected::fixed(self.situation.places))
            }
            _ => self.protected(),
        };
        let (verb, shown) = (act.verb(), || self.show(reach));
        let (clause, by_name) = match reach.path() {
            None if self.mentions_protected() => {
                (format!("{verb} {}, which may be protected", shown()), true)
            }
            None => return,
            Some(path) if protected.covers(path) => {
                if act == Act::MakeFolder && self.files.is_folder(path) {
                    return;
                }
                (format!("{verb} {}, which is protected", shown()), true)
            }
            Some(path) if !act.needs_existing() && protected.may_be_meant_by(path) => {
                (format!("{verb} {}, which may be protected", shown()), false)
            }
            Some(path) => {
                let Some(held) =
                    protected.held_by(path).find(|held| self.takes_in(reach, held, act, source, viewer))
                else {
                    return;
                };
                let is_aimed = match reach {
                    Reach::Tree { names, .. } => {
                        !names.is_empty() && !names.iter().any(|name| pattern::is_pattern(name))
                    }
                    _ => act != Act::Metadata,
                };
                let is_aimed = is_aimed
                    || (self.zones.of(path) != Zone::Project
                        && path != self.zones.home
                        && act.needs_existing());
                let held = self.zones.show(&path.join(held));
                let by_name = is_aimed || protected.is_named_folder(path) || self.mentions_protected();
                (format!("{verb} {}, and with that the protected {held}", shown()), by_name)
            }
        };
        self.add(Row::ChangesProtected { clause, by_name }, cause);
    }

    /// Whether an act on a folder reaches the protected path `held` below it.
    fn takes_in(&self, reach: &Reach, held: &Path, act: Act, source: Option<&Reach>, viewer: Viewer) -> bool {
        let Some(path) = reach.path().map(|folder| folder.join(held)) else { return true };
        let exists = |path: &Path| self.files.may_exist(path, viewer);
        match (reach, source) {
            (Reach::Tree { names, .. }, _) => {
                let is_selected = held.iter().any(|name| pattern::selects(names, &name.to_string_lossy()));
                let holds_selected = || self.files.walk(&path, names).is_none_or(|found| !found.is_empty());
                if is_selected { !act.needs_existing() || exists(&path) } else { holds_selected() }
            }
            (_, Some(Reach::File(from))) if act != Act::LinkHere && self.files.is_folder(from) => {
                held.ancestors()
                    .any(|part| self.files.facts.kind(&from.join(part)) == Some(FileKind::Symlink))
                    || exists(&from.join(held))
                    || self
                        .files
                        .arrivals_below(from, viewer)
                        .any(|(_, arrival)| !matches!(arrival, Arrival::File | Arrival::Folder))
            }
            _ if act.needs_existing() => exists(&path),
            _ => !matches!(act, Act::Create | Act::MakeFolder),
        }
    }
}
