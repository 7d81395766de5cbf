//! Where scratch lies. Every phase may write there, so its names and links may be the agent's own.

use crate::shell::{is_within, normalize};
use crate::{Surroundings, Target};

pub const TEMP_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
const MOST_TURNS: usize = 8;

/// Whether a path, as it is spelt, names something in a temp folder of any machine.
pub fn is_spelt_in(path: &str) -> bool {
    path.starts_with('/') && TEMP_FOLDERS.iter().any(|folder| is_below(&normalize(path), folder))
}

/// Whether all that the target names is sure to be scratch.
pub fn holds(target: &Target, surroundings: &dyn Surroundings) -> bool {
    let Some(base) = followable_base(target) else { return false };
    let scratch = Scratch::of(surroundings);
    let path = real(&if matches!(target, Target::Path(_)) { base } else { base + "/*" }, surroundings);
    // The line may start in a project that lies in a temp folder, and only the daemon knows its top.
    let cwd = real(surroundings.cwd(), surroundings);
    let mut around = std::iter::successors(Some(&*cwd), |folder| Some(folder.rsplit_once('/')?.0));
    scratch.holds(&path) && !around.any(|folder| scratch.holds(folder) && is_within(&path, folder))
}

/// Whether the target may name something in scratch, or be reached by way of it.
pub fn may_reach(target: &Target, surroundings: &dyn Surroundings) -> bool {
    let Some(base) = followable_base(target) else { return true };
    let scratch = Scratch::of(surroundings);
    let touches = |path: &str| scratch.holds(path) || scratch.folders.iter().any(|top| is_within(top, path));
    let mut turns = base.match_indices("/..").filter_map(|(at, _)| base.get(..at));
    turns.any(|before| scratch.holds(&normalize(before)))
        || touches(&normalize(&base))
        || touches(&real(&base, surroundings))
}

struct Scratch {
    folders: Vec<String>,
    home: Option<String>,
}

impl Scratch {
    fn of(surroundings: &dyn Surroundings) -> Self {
        let home = surroundings.variable("HOME").map(|home| normalize(&home));
        let own =
            surroundings.variable("TMPDIR").filter(|own| own.starts_with('/')).map(|own| normalize(&own));
        let own = own.filter(|own| home.as_ref().is_none_or(|home| !is_within(home, own)));
        let mut folders: Vec<String> = TEMP_FOLDERS.map(String::from).into_iter().chain(own).collect();
        if cfg!(target_os = "macos") {
            folders.extend(folders.clone().iter().map(|folder| format!("/private{folder}")));
        }
        Self { folders, home }
    }

    /// A temp folder inside the home folder is scratch, and a home folder inside a temp folder is not.
    fn holds(&self, path: &str) -> bool {
        let is_at_home = |folder: &str| {
            self.home.as_ref().is_some_and(|home| is_within(path, home) && is_below(home, folder))
        };
        self.folders.iter().any(|folder| is_below(path, folder) && !is_at_home(folder))
    }
}

fn is_below(path: &str, folder: &str) -> bool {
    path != folder && is_within(path, folder)
}

fn real(path: &str, surroundings: &dyn Surroundings) -> String {
    normalize(&surroundings.real_path(path))
}

/// The part of the target that is known, unless a `..` follows it or it has too many to follow.
fn followable_base(target: &Target) -> Option<String> {
    let base = target.base().filter(|base| base.matches("/..").count() <= MOST_TURNS)?;
    let rest = if let Target::Glob(pattern) = target { pattern.get(base.len()..)? } else { "" };
    rest.split('/').all(|name| name != "..").then_some(base)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A line that starts in this folder, with a home in `/tmp`, a `TMPDIR` and a link `/srv/link` into `/tmp`.
    struct At(&'static str);

    impl Surroundings for At {
        fn cwd(&self) -> &str {
            self.0
        }

        fn variable(&self, name: &str) -> Option<String> {
            Some(if name == "HOME" { "/tmp/home" } else { "/own" }.into())
        }

        fn real_path(&self, path: &str) -> String {
            path.replace("/srv/link", "/tmp/linked")
        }

        fn exists(&self, _: &str) -> bool {
            false
        }

        fn is_folder(&self, _: &str) -> bool {
            false
        }

        fn entries(&self, _: &str) -> Option<Vec<String>> {
            None
        }

        fn git_alias(&self, _: &str, _: &str) -> Option<String> {
            None
        }

        fn git_branch(&self, _: &str) -> Option<String> {
            None
        }
    }

    #[test]
    fn tells_what_is_scratch_from_what_may_be() {
        for (cwd, path, is_sure, may_be) in [
            ("/srv/app", "/tmp/a", true, true),
            ("/srv/app", "/own/a", true, true),
            ("/srv/app", "/srv/link/a", true, true),
            ("/srv/app", "/srv/../tmp/a", true, true),
            ("/srv/app", "/tmp", false, true),
            ("/srv/app", "/tmp/a/../../srv/app", false, true),
            ("/srv/app", "/srv/app/tmp/a", false, false),
            ("/srv/app", "/srv/app/../app/a", false, false),
            ("/srv/app", "/tmp/home/a", false, false),
            ("/tmp/app/src", "/tmp/app/a", false, true),
            ("/tmp/app/src", "/tmp/other/a", true, true),
        ] {
            let (target, at) = (Target::Path(path.into()), At(cwd));
            assert_eq!(
                (holds(&target, &at), may_reach(&target, &at)),
                (is_sure, may_be),
                "{path} from {cwd}"
            );
        }
    }
}
