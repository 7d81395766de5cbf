//! The deeds of whatever reads files, or takes code from them.

use std::collections::BTreeSet;
use std::path::Path;

use phasewall_parsers::{Command, EffectKind, Target, Word, pattern};

use super::Survey;
use super::transfers::Step;
use crate::FileKind;
use crate::policy::deed::{Cause, Row};
use crate::policy::paths::files::{Last, Reach, Viewer};
use crate::policy::paths::secrets::{self, Secrets};
use crate::policy::paths::zones::Zone;
use crate::verdict::Reading;

/// A flag whose name ends in one of these takes a file to write, which an earlier try may have left.
const OUTPUT_FLAGS: [&str; 14] = [
    "out",
    "output",
    "outdir",
    "outfile",
    "outputfile",
    "output-file",
    "output-dir",
    "out-dir",
    "report",
    "logfile",
    "log-file",
    "coverprofile",
    "xml",
    "basetemp",
];
/// The usual ways to count processors, which name no file.
const COUNTS: [&str; 3] = ["$(nproc)", "$(sysctl -n hw.ncpu)", "$(getconf _NPROCESSORS_ONLN)"];

impl<'a> Survey<'a> {
    pub(super) fn inspect(&mut self, target: &Target, viewer: Viewer) {
        if self.situation.settings.auto_approve {
            self.note_reaches(&self.files.reach(target, Last::Follow, viewer));
        }
    }

    fn note_reaches(&mut self, reaches: &[Reach]) {
        let is_inside = |path| matches!(self.zones.of(path), Zone::Project | Zone::Sink);
        self.stays_inside &= reaches.iter().all(|reach| reach.path().is_some_and(is_inside));
    }

    pub(super) fn read(&mut self, target: &Target, viewer: Viewer, cause: Cause<'a>) -> Vec<Reach> {
        let reaches = self.files.reach(target, Last::Follow, viewer);
        self.note_reaches(&reaches);
        if let Some(secret) = self.secret_among(target, &reaches) {
            self.add(Row::ShowsSecret(format!("reads {secret}, which holds secrets")), cause);
        }
        let is_environment = |path: &Path| {
            let is_named = |name: &std::ffi::OsStr| pattern::matches(&name.to_string_lossy(), "environ");
            path.starts_with("/proc") && path.file_name().is_some_and(is_named)
        };
        let below_proc =
            matches!(target, Target::Below { folder, .. } if Path::new(folder).starts_with("/proc"));
        if below_proc
            || reaches.iter().filter_map(Reach::path).chain(written_path(target)).any(is_environment)
        {
            self.add(Row::ReadsVariable(None), cause);
        }
        reaches
    }

    /// The first secret that a target names, be it as it is written or where it leads.
    pub(super) fn secret_among(&self, target: &Target, reaches: &[Reach]) -> Option<String> {
        let secrets = Secrets { added: &self.situation.settings.secret_paths, zones: &self.zones };
        let is_secret = |reach: &&Reach| match reach {
            Reach::File(path) if self.files.is_folder(path) => secrets.is_tree(path, &[]),
            Reach::File(path) => secrets.is_file(path) || secrets.is_store(path),
            Reach::Tree { folder, names } => secrets.is_tree(folder, names),
            Reach::Anywhere => false,
        };
        if let Some(reach) = reaches.iter().find(is_secret) {
            return Some(self.show(reach));
        }
        let written =
            written_path(target).filter(|path| reaches.iter().all(|reach| reach.path() != Some(path)));
        let by_link = written.filter(|path| {
            matches!(target, Target::Path(_)) && !self.files.is_folder(path) && secrets.is_file(path)
        });
        let is_telling = |path: &&Path| {
            let is_unmatched =
                || reaches.iter().filter_map(Reach::path).all(|path| self.files.facts.kind(path).is_none());
            matches!(target, Target::Glob(_))
                && path.file_name().and_then(|name| name.to_str()).is_some_and(secrets::is_telling)
                && is_unmatched()
        };
        by_link.or(written_path(target).filter(is_telling)).map(|path| self.zones.show(path))
    }

    pub(super) fn count_reading(&mut self, shown: &[Reach], part: Option<String>) {
        if let ([Reach::File(path)], Some(_)) = (shown, &self.situation.phase)
            && self.zones.of(path) == Zone::Project
            && self.files.facts.kind(path) == Some(FileKind::File)
            && path.to_str().is_some()
        {
            let reading = Reading { path: path.clone(), part, version: self.files.facts.version(path) };
            if self.footprint.read.last() != Some(&reading) {
                self.footprint.read.push(reading);
            }
        }
    }

    pub(super) fn load(&mut self, target: &Target, viewer: Viewer, cause: Cause<'a>) {
        let reaches = self.files.reach(target, Last::Follow, viewer);
        self.note_reaches(&reaches);
        let clause = reaches.iter().find_map(|reach| match reach.path() {
            None => Some("takes code or settings from a place that is known only when it runs".to_owned()),
            Some(path) => self.anyone_writes(path).then(|| {
                format!("takes code or settings from {}, where any phase can write", self.zones.show(path))
            }),
        });
        if let Some(clause) = clause {
            self.add(Row::RunsScratch(clause), cause);
        }
    }

    pub(super) fn anyone_writes(&self, path: &Path) -> bool {
        match self.zones.of(path) {
            Zone::Scratch | Zone::Open => true,
            Zone::Outside => self.zones.scratch.iter().any(|folder| folder == path),
            Zone::Sink | Zone::Project => false,
        }
    }

    /// A program that we cannot see into may load from its folder, and any file that it is given.
    pub(super) fn load_from_words(&mut self, step: Step<'a>, cause: Cause<'a>) {
        if self.situation.phase.is_none() {
            return;
        }
        for folder in &step.command.folders {
            self.load(folder, step.viewer, cause);
        }
        let (explained, mut before) = (explained_paths(step.command), "");
        for word in step.command.words.iter().skip(1) {
            let text = match word {
                Word::Text(text) | Word::Glob(text) => text,
                Word::Unknown(source) => {
                    if !is_count(source) {
                        self.load(&Target::Unknown, step.viewer, cause);
                    }
                    continue;
                }
            };
            let flag = text.split_once('=').map_or(before, |(flag, _)| flag);
            before = if text.contains('=') { "" } else { text };
            if is_output_flag(flag) {
                continue;
            }
            for path in paths_in(text, &step.command.folders) {
                if explained.contains(Path::new(&path)) {
                    continue;
                }
                let target = if word.text().is_some() { Target::Path(path) } else { Target::Glob(path) };
                let is_there =
                    |reach: &Reach| reach.path().is_none_or(|path| self.files.may_exist(path, step.viewer));
                if self.files.reach(&target, Last::Follow, step.viewer).iter().any(is_there) {
                    self.load(&target, step.viewer, cause);
                }
            }
        }
    }
}

fn is_output_flag(flag: &str) -> bool {
    let flag = flag.to_lowercase();
    let ends_in =
        |name: &&str| flag.strip_suffix(name).is_some_and(|start| start.ends_with('-') || *name == "xml");
    flag.starts_with('-') && OUTPUT_FLAGS.iter().any(ends_in)
}

fn is_count(source: &str) -> bool {
    let source = source.replace('"', "");
    COUNTS.iter().filter_map(|count| source.strip_suffix(count)).any(|flag| !flag.contains(['$', '`', '/']))
}

/// The paths in a word that could lead out of the folder: `/a`, `../a`, `-I/a`, `x=/a`, `@/a`, `/a::test`.
fn paths_in(word: &str, folders: &[Target]) -> BTreeSet<String> {
    let pieces = word.split(['=', ':', ',', '@', ' ']).chain([word]);
    let mut paths = BTreeSet::new();
    for piece in pieces.filter(|piece| piece.contains('/')) {
        let path = piece.strip_prefix('-').map_or(piece, |flag| flag.trim_start_matches(char::is_alphabetic));
        if path.starts_with('/') {
            paths.insert(path.to_owned());
        } else if path.contains("../") {
            paths.extend(
                folders.iter().filter_map(written_path).map(|folder| format!("{}/{path}", folder.display())),
            );
        }
    }
    paths
}

fn written_path(target: &Target) -> Option<&Path> {
    match target {
        Target::Path(path) | Target::Glob(path) => Some(Path::new(path)),
        Target::Below { .. } | Target::Unknown => None,
    }
}

/// The paths of which the analysis knows what the command does with them.
fn explained_paths(command: &Command) -> BTreeSet<&Path> {
    use EffectKind::{Create, Edit, Inspect, Load, Read};
    let targets = command.effects.iter().filter_map(|effect| match &effect.kind {
        Read(target) | Inspect(target) | Load(target) | Create(target) | Edit(target) => Some(target),
        _ => None,
    });
    let paths = targets.filter_map(|target| match target {
        Target::Path(path) | Target::Below { folder: path, .. } => Some(Path::new(path)),
        Target::Glob(_) | Target::Unknown => None,
    });
    paths.collect()
}
