//! Where copies, moves and links land, and what else a line leaves for its other commands to find.

use std::path::{Path, PathBuf};

use phasewall_parsers::{Analysis, Command, Effect, EffectKind, Target, Word};

use crate::policy::deed::Act;
use crate::policy::paths::files::{Arrival, Files, Last, Reach, Viewer};
use crate::policy::paths::zones::Zones;

/// Each round follows the links that the round before found.
const MAX_ROUNDS: usize = 6;
const MAX_LEADING_WORDS: usize = 32;

/// One effect of a line, with its place in it.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub index: usize,
    pub command: &'a Command,
    pub effect: &'a Effect,
    pub viewer: Viewer<'a>,
}

pub fn steps(analysis: &Analysis) -> impl Iterator<Item = Step<'_>> {
    let commands = analysis.commands.iter().enumerate();
    let effects = commands
        .flat_map(|(index, command)| command.effects.iter().map(move |effect| (index, command, effect)));
    effects.zip(1..).map(|((index, command, effect), number)| Step {
        index,
        command,
        effect,
        viewer: Viewer { effect: number, folders: &command.folders },
    })
}

impl Step<'_> {
    /// A flag that stands further back is missed, which only makes the verdict stricter.
    fn leading_words(&self) -> impl Iterator<Item = &str> {
        self.command
            .words
            .iter()
            .take(MAX_LEADING_WORDS)
            .filter_map(Word::text)
            .take_while(|word| *word != "--")
    }

    /// The relative word behind a symlink's target, which counts from wherever the link comes to lie.
    fn relative_link_text(&self, target: &str) -> Option<&str> {
        let spells_it = |word: &&str| {
            let folder = target.strip_suffix(word.trim_start_matches("./"));
            folder.is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
        };
        let word = self.leading_words().skip(1).filter(spells_it).max_by_key(|word| word.len());
        word.filter(|word| !word.starts_with('/') && self.links_symbolically())
    }

    pub fn makes_folder(&self) -> bool {
        let program = self.command.words.first().and_then(Word::text);

        match program {
            Some("mkdir") => self.effect.normal_job,
            Some("install" | "mktemp") => {
                self.leading_words().any(|word| matches!(word, "-d" | "--directory"))
            }
            _ => false,
        }
    }

    pub fn links_symbolically(&self) -> bool {
        self.leading_words().any(|word| match word.strip_prefix("--") {
            Some(long) => long.starts_with("sy"),
            None => {
                word.starts_with('-')
                    && word.split(['t', 'S']).next().is_some_and(|flags| flags.contains('s'))
            }
        })
    }
}

pub struct Transfer {
    pub from: Reach,
    pub to: Reach,
    pub act: Act,
}

/// The sources and destinations of a copy, move or link. Empty for any other effect.
pub fn of(step: Step, files: &Files) -> Vec<Transfer> {
    let (from, to, into, act) = match &step.effect.kind {
        EffectKind::Copy { from, to, into } => (from, to, *into, Act::CopyHere),
        EffectKind::Move { from, to, into } => (from, to, *into, Act::MoveHere),
        EffectKind::Link { from, to, into } => (from, to, *into, Act::LinkHere),
        _ => return Vec::new(),
    };
    let viewer = step.viewer;
    let landing = |reach: &dyn Fn(Last) -> Vec<Reach>| {
        let mut places = reach(Last::Keep);
        // A copy writes through a symlink in its way, unless a flag has it replace the link.
        let through = if act == Act::CopyHere { reach(Last::Follow) } else { Vec::new() };
        if through != places {
            places.extend(through);
        }
        places
    };
    let mut folders = if into { files.reach(to, Last::Follow, viewer) } else { Vec::new() };
    let is_surely_folder = |reach: &Reach| {
        let is_made = |path| files.arrivals(path, viewer).any(|arrival| *arrival == Arrival::Folder);
        matches!(reach, Reach::File(path) if files.is_folder(path) || is_made(path))
    };
    let is_moved = |reach: &Reach| {
        reach.path().is_some_and(|path| {
            files
                .arrivals(path, viewer)
                .any(|arrival| !matches!(arrival, Arrival::File | Arrival::Folder | Arrival::UnknownBelow(_)))
        })
    };
    let is_settled =
        !folders.is_empty() && folders.iter().all(|reach| is_surely_folder(reach) && !is_moved(reach));
    let direct = if is_settled { Vec::new() } else { landing(&|last| files.reach(to, last, viewer)) };
    folders.retain(|reach| is_surely_folder(reach) || is_moved(reach));

    let takes_contents = matches!(from, Target::Path(path) if path.ends_with("/."));
    let mut transfers = Vec::new();
    for source in files.reach(from, Last::Keep, viewer) {
        let inside = |folder: &Path| match &source {
            _ if takes_contents => vec![Reach::File(folder.to_owned())],
            Reach::File(path) => {
                let path = folder.join(path.file_name().unwrap_or_default());
                landing(&|last| files.reach_path(&path, last, viewer))
            }
            Reach::Tree { names, .. } => {
                vec![Reach::Tree { folder: folder.to_owned(), names: names.clone() }]
            }
            Reach::Anywhere => vec![Reach::all_below(folder)],
        };
        let places = direct.iter().cloned().chain(folders.iter().filter_map(Reach::path).flat_map(inside));
        transfers.extend(places.map(|to| Transfer { from: source.clone(), to, act }));
    }
    transfers
}

/// Tells `files` of all that the line leaves.
pub fn foresee(analysis: &Analysis, zones: &Zones, files: &mut Files) {
    for _ in 0..MAX_ROUNDS {
        let mut found_detour = false;
        for step in steps(analysis) {
            for (path, arrival) in arrivals(step, zones, files) {
                let is_detour = matches!(arrival, Arrival::LinkTo(_) | Arrival::CopyOf(_));
                found_detour |= files.expect(step.viewer.effect, path, arrival) && is_detour;
            }
        }
        if !found_detour {
            return;
        }
    }
    files.give_up();
}

fn arrivals(step: Step, zones: &Zones, files: &Files) -> Vec<(PathBuf, Arrival)> {
    let leave = |reach, arrival: &Arrival| match reach {
        Reach::File(path) => Some((path, arrival.clone())),
        // Outside scratch, such a write is already judged as the worst that it could be.
        Reach::Tree { folder, names } if *arrival != Arrival::Nothing && zones.below(&folder).is_free() => {
            Some((folder, Arrival::UnknownBelow(names)))
        }
        _ => None,
    };
    let (target, last, arrival) = match &step.effect.kind {
        EffectKind::Create(target) if step.makes_folder() => (target, Last::Follow, Arrival::Folder),
        EffectKind::Edit(Target::Path(path)) if path == "/dev/null" => return Vec::new(),
        EffectKind::Create(target) | EffectKind::Edit(target) => (target, Last::Follow, Arrival::File),
        EffectKind::Remove { target, .. } => (target, Last::Keep, Arrival::Nothing),
        kind => {
            let arrivals = of(step, files).into_iter().flat_map(|Transfer { from, to, act }| {
                let (arrival, as_written) = match (kind, &from) {
                    (EffectKind::Link { from: Target::Path(path), .. }, _) => {
                        (Arrival::LinkTo(path.into()), step.relative_link_text(path))
                    }
                    (EffectKind::Link { .. }, Reach::File(path)) => (Arrival::LinkTo(path.clone()), None),
                    (_, Reach::File(path)) => (Arrival::CopyOf(path.clone()), None),
                    _ => (Arrival::Unknown, None),
                };
                let relative = as_written.and_then(|text| leave(to.clone(), &Arrival::LinkTo(text.into())));
                [
                    relative,
                    leave(to, &arrival),
                    leave(from, &Arrival::Nothing).filter(|_| act == Act::MoveHere),
                ]
            });
            return arrivals.flatten().collect();
        }
    };
    files.reach(target, last, step.viewer).into_iter().filter_map(|reach| leave(reach, &arrival)).collect()
}
