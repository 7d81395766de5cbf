//! From words to files: paths, globs, and what the line itself does to the names that they rely on.

use std::cell::Cell;
use std::rc::Rc;

use super::analyzer::Analyzer;
use super::patterns;
use super::state::either;
use crate::invocation::{Gap, Value};
use crate::{EffectKind, Span, Target};

/// Longer than any path that the kernel accepts.
const LONGEST_PATH: usize = 4096;

#[derive(Default)]
pub struct Files {
    /// Where the line has changed something, in order, and whether only by removing. `None` is anywhere.
    disturbed: Vec<(Option<String>, bool)>,
    /// Something ran whose effects are not known, so a listing made before the line says little.
    may_be_stale: bool,
    /// Folders in which the line may make a name that looks like a flag.
    planted: Vec<String>,
    /// Folders whose names were taken not to look like flags.
    trusted: Vec<String>,
    distrusts_names: bool,
    /// A shell option makes globs match hidden files, or any case.
    pub has_wide_globs: bool,
    pub drops_unmatched_globs: bool,
    /// Paths that were printed relative to the folders of that moment.
    relative: Vec<(Option<String>, Rc<Vec<Target>>)>,
    pub saw_relative_path: Cell<bool>,
}

impl Files {
    pub fn disturbances(&self) -> usize {
        self.disturbed.len()
    }

    /// Whether a name may have been planted for a glob to find. Order is no help, as commands can run at once.
    pub fn trusted_too_much(&self) -> bool {
        let overlap = |planted: &String| {
            self.trusted.iter().any(|trusted| is_within(trusted, planted) || is_within(planted, trusted))
        };
        self.planted.iter().any(overlap)
    }

    pub fn distrust_names(&mut self) {
        self.distrusts_names = true;
    }

    pub fn expect_changes(&mut self) {
        self.may_be_stale = true;
    }

    /// Whether a change after the first `since` may have hit `path` or a folder above it.
    pub fn is_disturbed(&self, path: &str, since: usize, counts_removal: bool) -> bool {
        let hits = |(place, removes): &(Option<String>, bool)| {
            (counts_removal || !removes) && place.as_ref().is_none_or(|place| is_within(path, place))
        };
        self.disturbed.iter().skip(since).any(hits)
    }

    /// `makes_folders` says that what the effect creates is a folder. `cwd` is where the line starts.
    fn note(&mut self, kind: &EffectKind, makes_folders: bool, cwd: &str) {
        let (removed, written, source) = match kind {
            EffectKind::Remove { target, .. } => (Some(target), None, None),
            EffectKind::Create(target) | EffectKind::Edit(target) | EffectKind::Metadata { target, .. } => {
                (None, Some(target), None)
            }
            EffectKind::Move { from, to, .. } => (Some(from), Some(to), Some(from)),
            EffectKind::Copy { from, to, .. } | EffectKind::Link { from, to, .. } => {
                (None, Some(to), Some(from))
            }
            EffectKind::Unproven(_) | EffectKind::GitState(_) => return self.expect_changes(),
            _ => return,
        };
        self.may_be_stale = true;
        self.disturbed.extend(removed.map(|target| (target.base(), true)));
        let Some(written) = written else { return };
        // Writing into a folder leaves it a folder that can be entered.
        let is_inside = makes_folders
            || (source.is_some() || !matches!(written, Target::Path(_)))
                && !matches!(kind, EffectKind::Metadata { .. } | EffectKind::Link { .. });
        if !is_inside {
            self.disturbed.push((written.base(), false));
        }
        let Some(base) = written.base() else { return };
        let is_odd = |path: &str| {
            let path = path.strip_prefix(cwd).unwrap_or(path);
            path.contains("/-") || (path.contains([' ', '\t', '\n']) && !is_within(&base, cwd))
        };
        // Only outside the project: a phase that may write the project may also run what it likes.
        let is_unpacked = matches!(written, Target::Below { .. }) && !is_within(&base, cwd);
        let place = if is_odd(&base) {
            base.rsplit_once('/').map(|(folder, _)| folder.to_owned())
        } else {
            let copies_odd = source.and_then(Target::base).is_some_and(|source| is_odd(&source));
            (copies_odd || is_unpacked).then_some(base)
        };
        remember(&mut self.planted, place.map(|place| normalize(&place)));
    }
}

/// Adds to a short list of folders, which becomes the root if it grows long.
fn remember(folders: &mut Vec<String>, folder: Option<String>) {
    folders.extend(folder.filter(|folder| !folders.contains(folder)));
    if folders.len() > 64 {
        *folders = vec![String::new()];
    }
}

pub fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Removes `.`, `..` and doubled slashes from an absolute path, without looking at the disk.
pub fn normalize(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ => names.push(name),
        }
    }
    format!("/{}", names.join("/"))
}

impl Analyzer<'_> {
    pub fn note_effect(&mut self, kind: &EffectKind) {
        let name = self.commands.get(self.current).and_then(|command| command.words.first()?.text());
        self.files.note(kind, name == Some("mkdir"), self.surroundings.cwd());
    }

    /// Reports an effect of the shell's own on each file that `value` may name.
    pub fn touch(
        &mut self,
        value: &Value,
        span: Span,
        by: &str,
        effect: fn(Target) -> EffectKind,
    ) -> Vec<Target> {
        let targets = self.files_named(value);
        for target in &targets {
            self.blame(effect(target.clone()), span, by);
        }
        targets
    }

    pub fn files_named(&self, value: &Value) -> Vec<Target> {
        let found = self.resolve(value).into_iter().flat_map(|target| self.through_descriptors(target));
        either(&[], &found.collect::<Vec<_>>())
    }

    /// Like [`Self::files_named`], but leaves `/dev/fd/3` and its kin as they are.
    pub fn resolve(&self, value: &Value) -> Vec<Target> {
        match value {
            _ if value.size() > LONGEST_PATH => vec![Target::Unknown],
            Value::Text(path) => self.anchored(path, false),
            Value::Glob(pattern) => self.anchored(pattern, true),
            Value::Integer => self.anchored("[0-9]*", true),
            Value::Paths { target, .. } if self.has_moved_since(target) => vec![Target::Unknown],
            Value::Paths { target, .. } => vec![target.clone()],
            // Digits may also be missing, which must not change the folder.
            Value::Unknown { pieces, gap: Gap::Digits, .. }
                if !pieces.concat().contains("..")
                    && !pieces.iter().skip(1).any(|piece| {
                        piece.starts_with('/') && pieces.first().is_some_and(String::is_empty)
                    }) =>
            {
                self.anchored(
                    &pieces.iter().map(|piece| patterns::escape(piece)).collect::<Vec<_>>().join("[0-9]*"),
                    true,
                )
            }
            // Its last name may be all that tells a secret.
            Value::Unknown { pieces, .. } => match pieces.last().and_then(|last| last.rsplit_once('/')) {
                Some((_, name)) if !matches!(name, "" | "." | "..") => {
                    vec![
                        Target::Unknown,
                        Target::Below { folder: "/".to_owned(), names: vec![patterns::escape(name)] },
                    ]
                }
                _ => vec![Target::Unknown],
            },
        }
    }

    fn anchored(&self, path: &str, is_pattern: bool) -> Vec<Target> {
        let target =
            |path: String, is_pattern| if is_pattern { Target::Glob(path) } else { Target::Path(path) };
        if path.starts_with('/') {
            return vec![target(path.to_owned(), is_pattern)];
        }
        self.files.saw_relative_path.set(true);
        let path = path.strip_prefix("./").filter(|rest| !rest.is_empty()).unwrap_or(path);
        let within = |folder: &Target| match folder {
            _ if path == "." => folder.clone(),
            Target::Path(folder) if is_pattern => {
                Target::Glob(format!("{}/{path}", patterns::escape(folder.trim_end_matches('/'))))
            }
            Target::Path(folder) => Target::Path(format!("{}/{path}", folder.trim_end_matches('/'))),
            Target::Glob(folder) if is_pattern => Target::Glob(format!("{folder}/{path}")),
            Target::Glob(folder) => Target::Glob(format!("{folder}/{}", patterns::escape(path))),
            Target::Below { folder, .. } if is_pattern && !path.contains("..") => {
                Target::Below { folder: folder.clone(), names: Vec::new() }
            }
            _ => folder.extended(&format!("/{path}")),
        };
        self.state.folders.iter().map(within).collect()
    }

    /// The descriptor that a path such as `/dev/stdin` or `/proc/self/fd/3` opens again.
    pub fn descriptor_named(path: &str) -> Option<u32> {
        let standard =
            ["/dev/stdin", "/dev/stdout", "/dev/stderr"].iter().zip(0..).find(|(name, _)| **name == path);
        let numbered =
            || path.strip_prefix("/dev/fd/").or_else(|| path.strip_prefix("/proc/self/fd/"))?.parse().ok();
        standard.map(|(_, number)| number).or_else(numbered)
    }

    /// Some paths mean another file to each process, so the policy could not resolve them.
    fn through_descriptors(&self, target: Target) -> Vec<Target> {
        let (Target::Path(path) | Target::Glob(path)) = &target else { return vec![target] };
        if let Some(number) = Self::descriptor_named(path) {
            return self.state.descriptor(number).files;
        }
        if let (Some(rest), Target::Path(_)) = (path.strip_prefix("/proc/self/cwd/"), &target) {
            return self
                .anchored(&format!("./{rest}"), false)
                .into_iter()
                .map(per_process_as_unknown)
                .collect();
        }
        vec![per_process_as_unknown(target)]
    }

    pub fn note_relative_output(&mut self, target: &Target) {
        self.files.relative.push((target.base(), Rc::clone(&self.state.folders)));
        self.spend(self.files.relative.len() * 64);
    }

    fn has_moved_since(&self, target: &Target) -> bool {
        let base = target.base();
        self.files.relative.iter().any(|(printed, folders)| {
            *folders != self.state.folders
                && printed
                    .as_ref()
                    .zip(base.as_ref())
                    .is_some_and(|(printed, base)| base.starts_with(printed))
        })
    }

    /// What an unquoted `pattern` becomes. `literal` is the word that bash leaves if nothing matches.
    pub fn glob(&mut self, pattern: String, literal: String) -> Value {
        let (start, is_plain) = patterns::fixed_start(&pattern);
        if is_plain {
            return Value::Text(literal);
        }
        if (start.is_empty() || start.starts_with('-')) && self.may_match_flag(&pattern) {
            return Value::opaque(Gap::Anything, true);
        }
        if start.starts_with('-') && self.files.drops_unmatched_globs {
            return Value::opaque(Gap::Anything, true);
        }
        if start.starts_with('-')
            || (!self.files.drops_unmatched_globs && self.matches_nothing(&pattern, &start))
        {
            return Value::Text(literal);
        }
        if self.files.has_wide_globs { Value::opaque(Gap::NoFlag, true) } else { Value::Glob(pattern) }
    }

    fn may_match_flag(&mut self, pattern: &str) -> bool {
        let first_name = pattern.split('/').next().unwrap_or_default();
        let is_wide = self.files.has_wide_globs;
        let is_match = |name: &str| {
            name.starts_with('-') && (is_wide || patterns::matches(first_name, name) != Some(false))
        };
        Rc::clone(&self.state.folders)
            .iter()
            .any(|folder| self.listing(folder).is_none_or(|names| names.iter().any(|name| is_match(name))))
    }

    /// What splitting these file names at blanks may make of them. `None` if they stay whole.
    pub fn split_names(&mut self, names: &Value) -> Option<Gap> {
        let cwd = self.surroundings.cwd();
        let is_split = |text: &str| text.strip_prefix(cwd).unwrap_or(text).contains([' ', '\t', '\n', '\\']);
        let hides_flag = |name: &str| name.split_ascii_whitespace().skip(1).any(|word| word.starts_with('-'));
        let mut worst = None;
        for target in self.resolve(names) {
            let patterns = match &target {
                Target::Path(text) | Target::Glob(text) | Target::Below { folder: text, .. }
                    if is_split(text) =>
                {
                    return Some(Gap::Anything);
                }
                Target::Path(path) if patterns::has_magic(path) => return Some(Gap::Anything),
                Target::Below { names, .. } if names.iter().any(|name| is_split(name)) => {
                    return Some(Gap::Anything);
                }
                // One name that a program made up, as `mktemp` does.
                Target::Path(_) | Target::Unknown => continue,
                Target::Glob(pattern) if matches!(names, Value::Paths { .. }) && !pattern.contains('*') => {
                    continue;
                }
                Target::Glob(pattern) => pattern
                    .split('/')
                    .find(|name| patterns::has_magic(name))
                    .map(str::to_owned)
                    .into_iter()
                    .collect(),
                Target::Below { names, .. } => names.clone(),
            };
            let Some(base) = target.base() else { continue };
            // The pieces of a name found in the project are names in the project too.
            let stays_put = matches!(target, Target::Below { .. }) && is_within(&base, cwd);
            let is_match = |name: &str| {
                patterns.is_empty()
                    || patterns.iter().any(|pattern| patterns::matches(pattern, name) != Some(false))
            };
            let Some(entries) = self.listing(&Target::Path(base)) else { return Some(Gap::Anything) };
            for name in entries.iter().filter(|name| name.contains([' ', '\t', '\n'])) {
                if hides_flag(name) {
                    return Some(Gap::Anything);
                }
                worst = worst.or((!stays_put && is_match(name)).then_some(Gap::NoFlag));
            }
        }
        worst
    }

    /// The names in a folder, unless the line may add an odd one.
    fn listing(&mut self, folder: &Target) -> Option<Vec<String>> {
        let (Target::Path(path), false) = (folder, self.files.distrusts_names) else { return None };
        let entries = self.surroundings.entries(if path.is_empty() { "/" } else { path }).unwrap_or_default();
        remember(&mut self.files.trusted, Some(normalize(path)));
        self.spend(entries.len() * 64 + LONGEST_PATH).then_some(entries)
    }

    /// True for the many words that are globs by accident, such as `repos/o/r/pulls?state=open` or `.[0]`.
    fn matches_nothing(&mut self, pattern: &str, start: &str) -> bool {
        let (folder, name) = start.rsplit_once('/').map_or((".", start), |(folder, name)| (folder, name));
        let is_meant = pattern.contains('*') && folder == ".";
        if is_meant
            || folder.is_empty()
            || self.files.may_be_stale
            || self.files.has_wide_globs
            || !self.spend(LONGEST_PATH)
        {
            return false;
        }
        self.files_named(&Value::text(folder)).iter().all(|folder| match folder {
            Target::Path(folder) if !self.surroundings.exists(folder) => true,
            Target::Path(folder) if !pattern.contains('*') && !name.is_empty() => self
                .surroundings
                .entries(folder)
                .is_some_and(|entries| !entries.iter().any(|entry| entry.starts_with(name))),
            _ => false,
        })
    }
}

fn per_process_as_unknown(target: Target) -> Target {
    let (Target::Path(path) | Target::Glob(path)) = &target else { return target };
    let names: Vec<&str> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    let is_pattern = matches!(target, Target::Glob(_));
    let is = |name: &str, wanted: &[&str]| {
        wanted
            .iter()
            .any(|wanted| name == *wanted || (is_pattern && patterns::matches(name, wanted) != Some(false)))
    };
    let mut starts = std::iter::once(0)
        .chain(names.iter().zip(1..).filter(|(name, _)| **name == "..").map(|(_, next)| next));
    let is_per_process = starts.any(|start| match names.get(start..).unwrap_or_default() {
        [top, name, ..] if is(top, &["dev"]) && is(name, &["fd", "stdin", "stdout", "stderr"]) => true,
        [top, _, name, ..] => is(top, &["proc"]) && is(name, &["cwd", "fd", "root", "task", "map_files"]),
        _ => false,
    });
    if is_per_process { Target::Unknown } else { target }
}
