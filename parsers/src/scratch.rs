//! Where scratch lies. Every phase may write there, so its names and links may be the agent's own.

use crate::shell::{is_within, normalize};
use crate::{Surroundings, Target};

pub const TEMP_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// Whether a path, as it is spelt, names something in a temp folder of any machine.
pub fn is_spelt_in(path: &str) -> bool {
    path.starts_with('/') && TEMP_FOLDERS.iter().any(|folder| is_below(&normalize(path), folder))
}

/// Whether all that the target names is scratch.
pub fn holds(target: &Target, surroundings: &dyn Surroundings) -> bool {
    let Some(base) = target.base().filter(|_| !target.may_climb()) else { return false };
    let scratch = Scratch::of(surroundings);
    let is_entry = matches!(target, Target::Path(_));
    let base = if is_entry { base } else { base + "/*" };
    scratch.holds(&normalize(&surroundings.real_path(&base)))
}

/// Whether the target may name something in scratch, or be reached by way of it.
pub fn may_reach(target: &Target, surroundings: &dyn Surroundings) -> bool {
    let Some(base) = target.base() else { return true };
    let scratch = Scratch::of(surroundings);
    let touches = |path: &str| scratch.holds(path) || scratch.folders.iter().any(|top| is_within(top, path));
    let mut turns = base.match_indices("/..").filter_map(|(at, _)| base.get(..at));
    target.may_climb()
        || turns.any(|before| scratch.holds(&normalize(before)))
        || touches(&normalize(&base))
        || touches(&normalize(&surroundings.real_path(&base)))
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

impl Target {
    /// Whether a `..` follows the part that is known.
    fn may_climb(&self) -> bool {
        let (Self::Glob(pattern), Some(base)) = (self, self.base()) else { return false };
        pattern.get(base.len()..).is_none_or(|rest| rest.split('/').any(|name| name == ".."))
    }
}
