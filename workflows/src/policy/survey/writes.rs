//! The deeds of whatever changes files.

use std::path::{Path, PathBuf};

use phasewall_parsers::{EffectKind, Target, pattern};

use super::Survey;
use super::deletion;
use super::transfers::{self, Step, Transfer};
use crate::FileKind;
use crate::policy::boundary::Extent;
use crate::policy::deed::{Act, Cause, Deed, Row, Write};
use crate::policy::paths::disposable;
use crate::policy::paths::files::{Last, Reach, Viewer};
use crate::policy::paths::zones::{self, Zone};

/// Names in `/dev` that are no disks.
const TERMINALS: [&str; 6] = ["pts", "tty*", "cu.*", "console", "kmsg", "ptmx"];

impl<'a> Survey<'a> {
    pub(super) fn change_files(&mut self, step: Step<'a>, cause: Cause<'a>) {
        let viewer = step.viewer;
        let (target, act, last, recursive) = match &step.effect.kind {
            EffectKind::Create(target) if step.makes_folder() => {
                (target, Act::MakeFolder, Last::Follow, false)
            }
            EffectKind::Create(target) => (target, Act::Create, Last::Follow, false),
            EffectKind::Edit(Target::Path(path)) if path == "/dev/null" => return,
            EffectKind::Edit(target) => (target, Act::Edit, Last::Follow, false),
            EffectKind::Metadata { target, recursive } => (target, Act::Metadata, Last::Follow, *recursive),
            EffectKind::Remove { target, recursive } => (target, Act::Remove, Last::Keep, *recursive),
            _ => return self.transfer(step, cause),
        };
        let mut reaches = self.files.reach(target, last, viewer);
        if last == Last::Follow && act != Act::MakeFolder && !cause.is_redirect() {
            // `sed -i` and `touch -h` work on a symlink itself.
            let links = self.files.reach(target, Last::Keep, viewer);
            if links != reaches {
                reaches.extend(
                    links
                        .into_iter()
                        .filter(|link| link.path().is_some_and(|path| !path.starts_with("/dev"))),
                );
            }
        }
        if let (Target::Glob(glob), false) = (target, act.needs_existing()) {
            // `touch $f.bak` makes files that match nothing yet, for which the pattern itself stands.
            let new = self.files.reach(&Target::Path(pattern::unquoted(glob)), last, viewer);
            if new != reaches {
                reaches.extend(new);
            }
        }
        for reach in reaches {
            if act == Act::Remove && self.is_lost(&reach, target, recursive, viewer) {
                let clause = match &reach {
                    Reach::File(_) => format!("deletes {} and all that it holds", self.show(&reach)),
                    _ => format!("deletes {}", self.show(&reach)),
                };
                self.add(Row::Irreversible(clause), cause);
            }
            match reach {
                Reach::File(path) if recursive && act == Act::Metadata && self.files.is_folder(&path) => {
                    self.write(Reach::all_below(&path), act, None, viewer, cause);
                }
                reach => self.write(reach, act, None, viewer, cause),
            }
        }
    }

    fn transfer(&mut self, step: Step<'a>, cause: Cause<'a>) {
        let viewer = step.viewer;
        let transfers = transfers::of(step, &self.files);
        self.stays_inside = false;
        if let EffectKind::Copy { from, .. } | EffectKind::Move { from, .. } | EffectKind::Link { from, .. } =
            &step.effect.kind
        {
            // Under a secret's name it stays guarded, and a symlink is followed when it is read.
            let stays_secret = |transfer: &Transfer| {
                (transfer.act == Act::LinkHere && step.links_symbolically())
                    || self.secret_among(&Target::Unknown, std::slice::from_ref(&transfer.to)).is_some()
            };
            let secret = self.secret_among(from, &self.files.reach(from, Last::Follow, viewer));
            if let Some(secret) = secret.filter(|_| !transfers.iter().all(stays_secret)) {
                self.add(
                    Row::ShowsSecret(format!("puts {secret}, which holds secrets, under another name")),
                    cause,
                );
            }
        }
        let mut last_source = None;
        for Transfer { from, to, act } in transfers {
            let on_source = match act {
                Act::MoveHere => Some(Act::MoveAway),
                Act::LinkHere if !step.links_symbolically() => Some(Act::HardLink),
                _ => None,
            };
            if let Some(act) = on_source.filter(|_| last_source.as_ref() != Some(&from)) {
                self.write(from.clone(), act, None, viewer, cause);
            }
            self.write(to, act, Some(&from), viewer, cause);
            last_source = Some(from);
        }
    }

    /// `source` is what is copied, moved or linked to there.
    pub(super) fn write(
        &mut self,
        reach: Reach,
        act: Act,
        source: Option<&Reach>,
        viewer: Viewer,
        cause: Cause<'a>,
    ) {
        if self.only_names_an_unknown_path(&reach, cause) {
            return;
        }
        let zone = match &reach {
            Reach::File(path) if self.diverts_open_folder(path, act, source) => Zone::Outside,
            Reach::File(path) => self.zones.of(path),
            Reach::Tree { folder, .. } => self.zones.below(folder),
            Reach::Anywhere => Zone::Outside,
        };
        let writes_through = matches!(act, Act::Create | Act::Edit | Act::CopyHere | Act::Metadata);
        match (&reach, zone) {
            (_, Zone::Sink) if writes_through && act != Act::Metadata => return,
            (Reach::File(path), _)
                if act == Act::MakeFolder && zone != Zone::Project && self.files.is_folder(path) =>
            {
                return self.add(Row::WritesScratch, cause);
            }
            (Reach::File(path), Zone::Outside) if act == Act::Create && self.anyone_writes(path) => {
                return self.add(Row::WritesScratch, cause);
            }
            (Reach::File(path), _) if path.starts_with("/dev/tcp") || path.starts_with("/dev/udp") => {
                return self.add(Row::ChangesRemote { publishes: false }, cause);
            }
            (Reach::File(path), Zone::Outside)
                if matches!(act, Act::Edit | Act::CopyHere) && is_disk(path) =>
            {
                self.add(Row::Irreversible(format!("overwrites the device {}", path.display())), cause);
            }
            (Reach::File(path), Zone::Project | Zone::Outside)
                if !matches!(act, Act::Create | Act::MakeFolder | Act::Metadata | Act::HardLink)
                    && deletion::is_git_record(path) =>
            {
                let clause = format!("{} {}, one of git's own records", act.verb(), self.show(&reach));
                self.add(Row::Irreversible(clause), cause);
            }
            _ => {}
        }
        self.guard(&reach, zone, act, source, viewer, cause);
        if matches!(zone, Zone::Scratch | Zone::Open) {
            self.add(Row::WritesScratch, cause);
            let ways_out =
                if writes_through { self.ways_out_of_scratch(&reach, source, viewer) } else { Vec::new() };
            return ways_out.into_iter().for_each(|reach| self.write(reach, act, None, viewer, cause));
        }
        let edits_content =
            act == Act::Edit || source.is_some_and(|source| self.brings_content(source, &reach));
        let is_watched = self.situation.phase.is_some() || !self.zones.others.is_empty();
        let touched = if is_watched { self.touched(&reach, act, source) } else { Vec::new() };
        self.count_changes(&reach, act, &touched);
        let is_measured = edits_content
            && self.situation.phase.as_ref().is_some_and(|phase| phase.rules.max_edit_lines.is_some());
        let text = source.filter(|_| is_measured).and_then(|source| self.files.facts.text(source.path()?));
        let lines = text.map(|text| text.lines().count());
        self.add(Row::Writes(Write { reach, act, edits_content, lines, touched }), cause);
    }

    /// `"$dir/name"` is reported twice: as unknown, and as that name anywhere, so that a secret shows.
    fn only_names_an_unknown_path(&self, reach: &Reach, cause: Cause) -> bool {
        let is_unknown =
            |deed: &Deed| matches!(&deed.row, Row::Writes(write) if write.reach == Reach::Anywhere);
        let mut of_this_word = self.deeds.iter().rev().take_while(|deed| deed.cause.span == cause.span);
        matches!(reach, Reach::Tree { folder, .. } if folder.parent().is_none())
            && of_this_word.any(is_unknown)
    }

    /// Copying over a file, or in from where any phase can write, is editing by other means.
    fn brings_content(&self, source: &Reach, to: &Reach) -> bool {
        let Some(from) =
            source.path().filter(|from| !self.zones.of(from).is_free() && !self.zones.below(from).is_free())
        else {
            return true;
        };
        let kind = |path: &Path| self.files.facts.kind(path);
        match to {
            Reach::File(to) if self.files.is_folder(to) => {
                let names = self.files.facts.entries(from).unwrap_or_default();
                names.iter().any(|name| kind(&to.join(name)).is_some())
            }
            Reach::File(to) => kind(to) == Some(FileKind::File) || from.starts_with("/proc"),
            Reach::Tree { folder, names } => match self.files.facts.entries(folder) {
                Some(present) => present.iter().any(|name| pattern::selects(names, name)),
                None => kind(folder).is_some(),
            },
            Reach::Anywhere => true,
        }
    }

    fn touched(&self, reach: &Reach, act: Act, source: Option<&Reach>) -> Vec<(PathBuf, Extent)> {
        let Some(path) = reach.path() else { return Vec::new() };
        let whole = || vec![(path.to_owned(), Extent::Tree)];
        let listed = |from: &Path, names: &[String]| {
            let found = self.files.walk(from, names)?.into_iter().filter_map(|(found, kind)| {
                let extent = if kind == FileKind::Folder { Extent::Folder } else { Extent::File };
                Some((path.iter().chain(found.strip_prefix(from).ok()?).collect(), extent))
            });
            Some(found.collect::<Vec<_>>())
        };
        let source = source.filter(|_| act != Act::LinkHere);
        match (reach, source) {
            _ if zones::root_of(&self.zones.projects, path).is_none()
                && zones::root_of(&self.zones.others, path).is_none() =>
            {
                whole()
            }
            (Reach::File(_), Some(Reach::File(from))) if self.files.is_folder(from) => {
                listed(from, &[]).unwrap_or_else(whole)
            }
            (Reach::File(_), _) if act == Act::MakeFolder => vec![(path.to_owned(), Extent::Folder)],
            (Reach::File(_), _) if !self.files.is_folder(path) => vec![(path.to_owned(), Extent::File)],
            (Reach::File(_), _) if !matches!(act, Act::Remove | Act::MoveAway) => {
                vec![(path.to_owned(), Extent::Folder)]
            }
            (_, _)
                if act == Act::Remove
                    && disposable::has_output_name(path)
                    && !self.files.holds_tracked_files(path) =>
            {
                whole()
            }
            (Reach::Tree { names, .. }, None)
                if act.needs_existing() || (act == Act::Edit && !names.is_empty()) =>
            {
                listed(path, names).unwrap_or_else(whole)
            }
            (Reach::File(_), _) => listed(path, &[]).unwrap_or_else(whole),
            _ => whole(),
        }
    }

    fn count_changes(&mut self, reach: &Reach, act: Act, touched: &[(PathBuf, Extent)]) {
        self.footprint.opaque |=
            *reach == Reach::Anywhere || touched.iter().any(|(_, extent)| *extent == Extent::Tree);
        if !matches!(act, Act::Metadata | Act::HardLink) {
            let files = touched.iter().filter(|(path, extent)| {
                *extent == Extent::File
                    && self.zones.of(path) == Zone::Project
                    && !path.to_string_lossy().contains('*')
            });
            self.footprint.changed.extend(files.map(|(path, _)| path.clone()));
        }
        // What is moved here is older than the run.
        if !act.needs_existing() && act != Act::MoveHere {
            self.note_if_new(reach);
        }
    }

    pub(super) fn note_if_new(&mut self, reach: &Reach) {
        if let Some(path) =
            reach.path().filter(|path| self.situation.phase.is_some() && self.zones.of(path) == Zone::Project)
        {
            let missing = path.ancestors().take_while(|folder| self.files.facts.kind(folder).is_none());
            let holds_work = |made: &&Path| self.moved_work.iter().any(|moved| moved.starts_with(made));
            self.footprint.made.extend(missing.last().filter(|made| !holds_work(made)).map(Path::to_owned));
        }
    }
}

fn is_disk(path: &Path) -> bool {
    let name = path.strip_prefix("/dev").ok().and_then(|inside| inside.iter().next()?.to_str());
    name.is_some_and(|name| !TERMINALS.iter().any(|terminal| pattern::matches(terminal, name)))
}
