//! The links by which a write to a free folder could land elsewhere.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use phasewall_parsers::pattern;

use super::Survey;
use crate::policy::deed::Act;
use crate::policy::paths::files::{Arrival, Last, Reach, Viewer};
use crate::policy::paths::zones::Zone;

/// How many entries are searched for links. Past that, the write could land anywhere.
const MAX_SEARCHED: usize = 60_000;

impl Survey<'_> {
    /// Whether the act could put a link in the place of a folder that every phase may write.
    pub(super) fn diverts_open_folder(&self, path: &Path, act: Act, source: Option<&Reach>) -> bool {
        let is_folder = |source: &Reach| source.path().is_some_and(|source| self.files.is_folder(source));
        let may_be_link = match act {
            Act::LinkHere | Act::MoveHere => true,
            Act::CopyHere => !source.is_some_and(is_folder),
            _ => false,
        };
        may_be_link && self.zones.open.iter().any(|folder| folder == path)
    }

    /// Whether the way to a folder leads through a link that an agent or a repository could have left.
    pub(super) fn is_diverted(&self, folder: &Path) -> bool {
        let mut links = folder.ancestors().filter(|link| self.files.facts.link_target(link).is_some());
        links.any(|link| {
            let parent = link.parent().and_then(|parent| self.files.resolve(parent));
            parent.is_none_or(|parent| self.zones.below(&parent) != Zone::Outside)
        })
    }

    /// What a write to scratch also reaches, through links that lie there.
    pub(super) fn ways_out_of_scratch(
        &self,
        reach: &Reach,
        source: Option<&Reach>,
        viewer: Viewer,
    ) -> Vec<Reach> {
        let search =
            |names, viewer| Search { survey: self, viewer, names, is_shared: false, found: Vec::new() };
        match (reach, source) {
            (Reach::File(path), _) if self.files.facts.has_other_names(path) => vec![Reach::Anywhere],
            (Reach::File(path), Some(source)) if self.files.may_hold_entries(path, viewer) => {
                search(&[], viewer).below(path, source.path().filter(|from| self.is_settled(from, viewer)))
            }
            (Reach::Tree { folder, names }, _) => {
                let is_shared = self.zones.scratch.contains(folder);
                Search { is_shared, ..search(names, Viewer::default()) }.below(folder, None)
            }
            _ => Vec::new(),
        }
    }

    /// Whether the line leaves a folder as it is on disk, so that its copy writes only the names there.
    fn is_settled(&self, folder: &Path, viewer: Viewer) -> bool {
        let is_new = |path| self.files.arrivals(path, viewer).any(|new| *new != Arrival::Folder);
        self.files.is_folder(folder)
            && self.files.arrivals_below(folder, viewer).next().is_none()
            && !folder.ancestors().any(is_new)
    }

    /// Other people's links in a temp folder count only if they lead to this user's own files.
    fn is_precious(&self, path: &Path) -> bool {
        let projects = || self.zones.projects.iter().chain(&self.zones.others);
        // Every virtual environment links to its interpreter.
        let is_python = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python"))
            && path.parent().is_some_and(|folder| folder.ends_with("bin"));
        projects().any(|project| path.starts_with(project) || project.starts_with(path))
            || (path.starts_with(&self.zones.home) && !is_python)
            || self.protected().covers(path)
    }
}

struct Search<'a> {
    survey: &'a Survey<'a>,
    viewer: Viewer<'a>,
    /// The last names that are written, or none for any.
    names: &'a [String],
    /// It is a whole temp folder, which holds other people's links and closed folders.
    is_shared: bool,
    found: Vec<Reach>,
}

impl Search<'_> {
    /// `copied` is the folder whose entries are written there, if that is known.
    fn below(mut self, start: &Path, copied: Option<&Path>) -> Vec<Reach> {
        let files = &self.survey.files;
        let mut open = vec![(start.to_owned(), copied.map(Path::to_owned), self.names.is_empty())];
        let (mut seen, mut searched) = (BTreeSet::new(), 0);
        while let Some(next) = open.pop() {
            if !seen.insert(next.clone()) {
                continue;
            }
            let (folder, copied, is_selected) = next;
            let names = match files.names_in(copied.as_deref().unwrap_or(&folder), self.viewer, 0) {
                Some(names) if searched + names.len() <= MAX_SEARCHED => names,
                // No path leads through a folder that cannot be entered.
                None if self.is_shared && files.facts.kind(&folder.join(".")).is_none() => continue,
                _ => return vec![Reach::Anywhere],
            };
            searched += names.len();
            for name in names {
                let (path, copied) = (folder.join(&name), copied.as_ref().map(|from| from.join(&name)));
                if copied.is_some() && files.facts.has_other_names(&path) {
                    self.found.push(Reach::Anywhere);
                }
                let is_selected = is_selected || pattern::selects(self.names, &name);
                for folder in self.follow(path, is_selected) {
                    // `cp -L` copies what a link leads to.
                    let copied = copied.clone().filter(|from| files.facts.link_target(from).is_none());
                    open.push((folder, copied, is_selected));
                }
            }
        }
        self.found
    }

    /// Notes where an entry leads out of scratch, and returns the folders in scratch that it stands for.
    fn follow(&mut self, path: PathBuf, is_selected: bool) -> Vec<PathBuf> {
        let Self { survey, viewer, .. } = *self;
        let files = &survey.files;
        let is_link =
            is_selected && files.links_at(&path, viewer, 0).is_none_or(|(targets, _)| !targets.is_empty());
        let reached =
            if is_link { files.reach_path(&path, Last::Follow, viewer) } else { vec![Reach::File(path)] };
        let mut folders = Vec::new();
        for reach in reached {
            match reach.path() {
                Some(path) if survey.zones.of(path) == Zone::Sink => {}
                Some(path) if survey.zones.below(path).is_free() || !is_link => {
                    folders.extend(files.may_hold_entries(path, viewer).then(|| path.to_owned()));
                }
                Some(path) if self.is_shared && !survey.is_precious(path) => {}
                Some(path) if files.is_folder(path) => self.found.push(Reach::all_below(path)),
                _ => self.found.push(reach),
            }
        }
        folders
    }
}
