//! Follows a path name by name, as the kernel and bash's globbing would.
//!
//! Loops and background jobs blur the order of a line, so a path resolves to every place that it
//! could lead to at any moment of the line.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use phasewall_parsers::{Target, pattern};

use super::files::{Files, Last, MAX_LINK_HOPS, Reach, Viewer};

const MAX_MATCHES: usize = 2048;
const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone)]
enum Part {
    Name(OsString),
    Pattern(String),
    Here,
    Up,
    Root,
}

/// A path that is resolved as far as `at`. The next part is the last of `rest`.
#[derive(Clone)]
struct Trail {
    at: PathBuf,
    rest: Vec<Part>,
    hops: usize,
}

impl Files<'_> {
    pub fn reach(&self, target: &Target, last: Last, viewer: Viewer) -> Vec<Reach> {
        match target {
            Target::Path(path) => self.follow(parts(path, false), last, viewer),
            Target::Glob(glob) => self.follow(parts(glob, true), last, viewer),
            Target::Below { folder, names } => {
                let tree = |reach| match reach {
                    Reach::File(folder) => Reach::Tree { folder, names: names.clone() },
                    other => other,
                };
                self.follow(parts(folder, false), Last::Follow, viewer).into_iter().map(tree).collect()
            }
            Target::Unknown => vec![Reach::Anywhere],
        }
    }

    pub fn reach_path(&self, path: &Path, last: Last, viewer: Viewer) -> Vec<Reach> {
        self.follow(path_parts(path).collect(), last, viewer)
    }

    /// The one place that a path on disk leads to.
    pub fn resolve(&self, path: &Path) -> Option<PathBuf> {
        match self.reach_path(path, Last::Follow, Viewer::default()).pop()? {
            Reach::File(path) => Some(path),
            _ => None,
        }
    }

    fn follow(&self, mut rest: Vec<Part>, last: Last, viewer: Viewer) -> Vec<Reach> {
        rest.reverse();
        let mut open = vec![Trail { at: PathBuf::from("/"), rest, hops: 0 }];
        let mut reached = Vec::new();
        while let Some(trail) = open.pop() {
            reached.extend(self.advance(trail, last, viewer, &mut open));
            if reached.last() == Some(&Reach::Anywhere) && !self.step() {
                break;
            }
        }
        reached.dedup();
        reached
    }

    /// Follows one trail to its end, or until it only goes on in the branches put on `open`.
    fn advance(&self, mut trail: Trail, last: Last, viewer: Viewer, open: &mut Vec<Trail>) -> Option<Reach> {
        while let Some(part) = trail.rest.pop() {
            if !self.step() || trail.hops > MAX_LINK_HOPS || trail.at.as_os_str().len() > MAX_PATH_BYTES {
                return Some(Reach::Anywhere);
            }
            match part {
                Part::Here => continue,
                Part::Root => trail.at = PathBuf::from("/"),
                Part::Up => drop(trail.at.pop()),
                Part::Pattern(pattern) => return self.expand(trail, pattern, last, viewer, open),
                Part::Name(name) => {
                    trail.at.push(name);
                    if is_the_callers_own(&trail.at) {
                        return through_own_process(trail, viewer, open);
                    }
                    if trail.rest.is_empty() && last == Last::Keep {
                        break;
                    }
                    let Some((targets, may_stay)) = self.links_at(&trail.at, viewer, 0) else {
                        return Some(Reach::Anywhere);
                    };
                    open.extend(targets.iter().map(|target| trail.through(path_parts(target))));
                    if !may_stay {
                        return None;
                    }
                }
            }
        }
        Some(Reach::File(trail.at))
    }

    fn expand(
        &self,
        trail: Trail,
        pattern: String,
        last: Last,
        viewer: Viewer,
        open: &mut Vec<Trail>,
    ) -> Option<Reach> {
        if pattern == "**" {
            // zsh reads it as any depth, and bash as `*`.
            let names = match trail.rest.first() {
                Some(Part::Pattern(name)) => vec![name.clone()],
                Some(Part::Name(name)) => vec![name.to_string_lossy().into_owned()],
                _ => Vec::new(),
            };
            let folder = trail.at.clone();
            return self
                .expand(trail, "*".to_owned(), last, viewer, open)
                .or(Some(Reach::Tree { folder, names }));
        }
        let wants_hidden = pattern.starts_with('.') || pattern.starts_with("\\.");
        let matching = self.names_in(&trail.at, viewer, 0).map(|mut names| {
            names.retain(|name| (wants_hidden || !name.starts_with('.')) && pattern::matches(&pattern, name));
            names
        });
        let Some(mut names) = matching.filter(|names| names.len() <= MAX_MATCHES) else {
            let stays_here = trail.rest.is_empty() && last == Last::Keep;
            return Some(if stays_here {
                Reach::Tree { folder: trail.at, names: vec![pattern] }
            } else {
                Reach::Anywhere
            });
        };
        if names.is_empty() {
            names.push(pattern::unquoted(&pattern));
        }
        // Before bash 5.2, such a pattern also matches `..`.
        if wants_hidden
            && pattern::matches(&pattern, "..")
            && (last == Last::Follow || !trail.rest.is_empty())
        {
            let mut branch = trail.clone();
            branch.rest.push(Part::Up);
            open.push(branch);
        }
        for name in names.into_iter().rev() {
            let mut branch = trail.clone();
            branch.rest.push(Part::Name(name.into()));
            open.push(branch);
        }
        None
    }
}

impl Trail {
    /// The trail that goes on through a link at the place that this one has reached.
    fn through(&self, target: impl DoubleEndedIterator<Item = Part>) -> Self {
        let mut next = self.clone();
        next.at.pop();
        next.rest.extend(target.rev());
        next.hops += 1;
        next
    }
}

/// These mean something else in each process, so the disk must not be asked about them.
fn is_the_callers_own(path: &Path) -> bool {
    let own = ["/proc/self", "/proc/thread-self", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr"];
    own.iter().any(|own| path.as_os_str() == *own)
}

fn through_own_process(mut trail: Trail, viewer: Viewer, open: &mut Vec<Trail>) -> Option<Reach> {
    let mut name = trail.at.file_name().map(OsString::from);
    let mut next_name = || match trail.rest.pop() {
        Some(Part::Name(name)) => Some(name),
        _ => None,
    };
    if trail.at.starts_with("/proc") {
        name = next_name();
    }
    let name = name.unwrap_or_default();
    let file = match name.to_str().unwrap_or_default() {
        "root" => {
            open.push(trail.through([Part::Root].into_iter()));
            return None;
        }
        "cwd" => {
            for folder in viewer.folders {
                let Target::Path(folder) = folder else { return Some(Reach::Anywhere) };
                open.push(trail.through(parts(folder, false).into_iter()));
            }
            return viewer.folders.is_empty().then_some(Reach::Anywhere);
        }
        "fd" if next_name().is_some_and(|number| number == "1" || number == "2") => {
            PathBuf::from("/dev/stdout")
        }
        "" | "fd" | "stdin" => return Some(Reach::Anywhere),
        "stdout" | "stderr" => PathBuf::from("/dev/stdout"),
        _ => Path::new("/proc/self").join(&name),
    };
    // The analysis knows where a line points its own output, but not of a link that leads there.
    let is_hidden = trail.hops > 0 && file.starts_with("/dev");
    Some(if trail.rest.is_empty() && !is_hidden { Reach::File(file) } else { Reach::Anywhere })
}

/// Keeps a closing `/` or `/.`, which makes the name before it a folder to follow.
fn parts(path: &str, is_glob: bool) -> Vec<Part> {
    let part = |name: &str| match name {
        _ if is_glob && pattern::is_pattern(name) => Part::Pattern(name.to_owned()),
        _ if is_glob && name.contains('\\') => plain_part(&pattern::unquoted(name)),
        _ => plain_part(name),
    };
    let inner = path.trim_end_matches('/').split('/').filter(|name| !name.is_empty()).map(part);
    [Part::Root].into_iter().chain(inner).chain(path.ends_with('/').then_some(Part::Here)).collect()
}

fn plain_part(name: &str) -> Part {
    match name {
        "." => Part::Here,
        ".." => Part::Up,
        _ => Part::Name(name.into()),
    }
}

fn path_parts(path: &Path) -> impl DoubleEndedIterator<Item = Part> {
    path.components().map(|component| match component {
        Component::RootDir | Component::Prefix(_) => Part::Root,
        Component::CurDir => Part::Here,
        Component::ParentDir => Part::Up,
        Component::Normal(name) => Part::Name(name.to_owned()),
    })
}
