//! The paths that could switch the guard off, or run a program behind its back.
//!
//! Names are compared without regard to case, since many file systems do so.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::Files;
use super::zones::Zones;
use crate::FileKind;
use crate::policy::situation::Places;

const SYSTEM: [&str; 2] = ["/etc/phasewall", "/etc/gitconfig"];
const IN_HOME: [&str; 2] = [".gitconfig", ".config/git/config"];
const IN_ANY_FOLDER: [&str; 3] = [".phasewall", ".git/hooks", ".git/config"];
/// What holds or points to settings in a git folder, be it a repository's, a submodule's or a worktree's.
const IN_GIT_FOLDER: [&str; 6] =
    ["hooks", "config", "config.lock", "config.worktree", "config.worktree.lock", "commondir"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Protected {
    /// Protected with all below them, whether or not they exist.
    pub paths: Vec<PathBuf>,
    /// Relative paths that are protected below any folder.
    tails: Vec<PathBuf>,
}

impl Protected {
    /// What is protected even in scratch. Finding it takes no look at the disk.
    pub fn fixed(places: &Places) -> Self {
        let hosts = places.host_settings.iter().filter(|path| path.is_absolute());
        let paths = places.own.iter().chain(hosts).cloned().chain(SYSTEM.map(PathBuf::from));
        Self { paths: paths.collect(), tails: Vec::new() }
    }

    /// Adds the protected names, what they link to, and what git's settings name.
    pub fn all(places: &Places, zones: &Zones, files: &Files) -> Self {
        let mut found = Self::fixed(places);
        let hosts = places.host_settings.iter().filter(|path| path.is_relative());
        found.tails = hosts.cloned().chain(IN_ANY_FOLDER.map(PathBuf::from)).collect();
        let tails = found.tails.clone();
        let mut listing = Listing { files, paths: &mut found.paths, missing: BTreeSet::new() };
        let personal = IN_HOME.map(|name| listing.add(&places.home, Path::new(name)));
        let personal: Vec<String> =
            personal.iter().flatten().filter_map(|file| files.facts.text(file)).collect();
        for root in zones.projects.iter().chain([&places.home]) {
            for tail in &tails {
                listing.add(root, tail);
            }
            listing.add_git(root, &places.home, &personal);
        }
        found
    }

    pub fn covers(&self, path: &Path) -> bool {
        let by_name = || {
            suffixes(path).any(|suffix| self.tails.iter().any(|tail| strip_prefix(suffix, tail).is_some()))
                || is_git_setting(path)
        };
        self.paths.iter().any(|protected| strip_prefix(path, protected).is_some())
            || (!self.tails.is_empty() && by_name() && !is_in_package(path))
    }

    /// Whether the last name is a pattern that a protected path beside it fits.
    pub fn may_be_meant_by(&self, path: &Path) -> bool {
        let name = path.file_name().and_then(OsStr::to_str).filter(|name| name.contains(['*', '?']));
        let Some((folder, name)) = path.parent().zip(name) else { return false };
        self.held_by(folder).filter_map(Path::to_str).any(|held| {
            !held.contains('/')
                && held.starts_with('.') == name.starts_with('.')
                && phasewall_parsers::pattern::matches(name, held)
        })
    }

    /// The protected paths that a folder holds or would hold, relative to it.
    pub fn held_by<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        let by_place = self.paths.iter().filter_map(move |protected| strip_prefix(protected, folder));
        by_place.chain(self.held_by_name(folder))
    }

    /// Whether the folder is one such as `.claude`, which is there for what is protected in it.
    pub fn is_named_folder(&self, folder: &Path) -> bool {
        self.held_by_name(folder).next().is_some()
    }

    fn held_by_name<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        suffixes(folder)
            .flat_map(|suffix| self.tails.iter().filter_map(move |tail| strip_prefix(tail, suffix)))
            .filter(|_| !is_in_package(folder))
    }

    /// Whether a line speaks of anything protected, which makes its unknown paths suspect.
    pub fn is_mentioned_in(&self, line: &str) -> bool {
        let line = line.to_lowercase();
        let mut tails = self.tails.iter().filter_map(|tail| tail.to_str());
        line.contains("phasewall") || line.contains(".gitconfig") || tails.any(|tail| line.contains(tail))
    }
}

struct Listing<'a> {
    files: &'a Files<'a>,
    paths: &'a mut Vec<PathBuf>,
    /// Folders found absent, so that each is looked for once. Strings compare much faster than paths.
    missing: BTreeSet<OsString>,
}

impl Listing<'_> {
    /// Adds a path below a resolved folder, and what it links to. Returns where it lies, if it exists.
    fn add(&mut self, root: &Path, tail: &Path) -> Option<PathBuf> {
        self.paths.push(root.join(tail));
        let mut path = root.to_owned();
        for name in tail {
            path.push(name);
            match if self.missing.contains(path.as_os_str()) { None } else { self.files.facts.kind(&path) } {
                None => {
                    self.missing.insert(path.into());
                    return None;
                }
                Some(FileKind::Symlink) => return self.add_resolved(&root.join(tail)),
                Some(_) => {}
            }
        }
        Some(path)
    }

    fn add_resolved(&mut self, path: &Path) -> Option<PathBuf> {
        let resolved = self.files.resolve(path)?;
        self.paths.push(resolved.clone());
        Some(resolved)
    }

    fn add_git(&mut self, root: &Path, home: &Path, personal: &[String]) {
        let facts = self.files.facts;
        let mut folder = root.join(".git");
        if self.missing.contains(folder.as_os_str()) {
            return;
        }
        if let Some(pointer) = facts.text(&folder) {
            self.paths.push(folder);
            folder = root.join(pointer.trim_start_matches("gitdir:").trim());
            folder.push(facts.text(&folder.join("commondir")).unwrap_or_default().trim());
            for name in IN_GIT_FOLDER {
                self.add_resolved(&folder.join(name));
            }
        }
        let local = facts.text(&folder.join("config"));
        for (key, value) in personal.iter().chain(&local).flat_map(|text| named_paths(text)) {
            let base = if key == "hookspath" { root } else { &folder };
            let path = value.strip_prefix("~/").map_or_else(|| base.join(value), |below| home.join(below));
            // husky's folder of stubs runs the scripts beside it.
            let path = if path.ends_with(".husky/_") { path.with_file_name("") } else { path };
            if !super::zones::is_sink(&path) && !value.is_empty() {
                self.add_resolved(&path);
            }
        }
    }
}

/// The values of `core.hooksPath` and of the includes in a git settings file.
fn named_paths(settings: &str) -> impl Iterator<Item = (String, &str)> {
    let mut in_include = false;
    settings.lines().filter_map(move |line| {
        if let Some(section) = line.trim_start().strip_prefix('[') {
            in_include = section.to_lowercase().starts_with("include");
        }
        let (key, value) = line.split_once('=')?;
        let key = key.trim().to_lowercase();
        (key == "hookspath" || (in_include && key == "path")).then(|| (key, value.trim().trim_matches('"')))
    })
}

/// Installed packages often bring their authors' settings files, which no host reads there.
fn is_in_package(path: &Path) -> bool {
    path.iter().any(|name| name == "node_modules")
}

fn is_git_setting(path: &Path) -> bool {
    let is_any = |name: &OsStr, names: &[&str]| names.iter().any(|known| name.eq_ignore_ascii_case(known));
    let mut inside = path.iter().skip_while(|name| !is_any(name, &[".git"])).skip(1);
    match inside.next() {
        // A submodule's name may have any depth, but a branch called `hooks` is no setting.
        Some(name) if is_any(name, &["modules", "worktrees"]) => inside
            .skip(1)
            .take_while(|name| !is_any(name, &["refs", "logs", "objects"]))
            .any(|name| is_any(name, &IN_GIT_FOLDER)),
        name => name.is_some_and(|name| is_any(name, &IN_GIT_FOLDER)),
    }
}

/// `a/b/c`, `b/c` and `c`.
fn suffixes(path: &Path) -> impl Iterator<Item = &Path> {
    let mut rest = path.iter();
    std::iter::from_fn(move || {
        let suffix = rest.as_path();
        rest.next().map(|_| suffix)
    })
}

/// As [`Path::strip_prefix`] on paths in their plain form, but blind to case.
fn strip_prefix<'a>(path: &'a Path, prefix: &Path) -> Option<&'a Path> {
    let wanted = prefix.as_os_str().as_encoded_bytes();
    let head = path.as_os_str().as_encoded_bytes().get(..wanted.len())?;
    if !head.eq_ignore_ascii_case(wanted) {
        return None;
    }
    let mut rest = path.iter();
    let is_next = |name: &OsStr| rest.next().is_some_and(|next| next.eq_ignore_ascii_case(name));
    prefix.iter().all(is_next).then_some(rest.as_path())
}
