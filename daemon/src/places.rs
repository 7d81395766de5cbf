//! The places on this machine that the policy treats specially.

use std::path::{Path, PathBuf};

use phasewall_parsers::TEMP_FOLDERS;
use phasewall_protocol::{Folders, sibling_binary};
use phasewall_workflows::policy::Places;

use crate::git::resolved;

const BINARIES: [&str; 4] = ["phasewall", "phasewalld", "phasewall-hook", "phasewall-sh"];
const UNITS: [&str; 2] = ["phasewall.service", "phasewall.socket"];

/// `host_settings` comes from the hosts, which the daemon knows nothing else about.
pub fn find(folders: &Folders, host_settings: Vec<PathBuf>, daemon_pid: u32) -> Places {
    let home = resolved(&folders.home);
    let own_temp = Some(resolved(&std::env::temp_dir())).filter(|temp| !home.starts_with(temp));
    let mut scratch: Vec<_> =
        TEMP_FOLDERS.iter().map(|folder| resolved(Path::new(folder))).chain(own_temp).collect();
    scratch.sort();
    scratch.dedup();

    let mut own = vec![folders.config.clone(), folders.state.clone(), PathBuf::from("/etc/phasewall")];
    own.extend(folders.socket.parent().map(Path::to_path_buf));
    own.extend(BINARIES.iter().filter_map(|name| sibling_binary(name).ok()));
    own.extend(UNITS.iter().map(|unit| folders.config.with_file_name("systemd/user").join(unit)));
    Places { home, scratch, own: both_names(own), host_settings: both_names(host_settings), daemon_pid }
}

/// Adds the settings of a host that keeps them where this process's environment does not show.
pub fn learn(places: &mut Places, host_settings: &[PathBuf]) {
    const MAX_KNOWN: usize = 2000;
    for path in host_settings {
        if !places.host_settings.contains(path) && places.host_settings.len() < MAX_KNOWN {
            places.host_settings.push(path.clone());
            places
                .host_settings
                .extend(both_names(vec![path.clone()]).into_iter().filter(|name| name != path));
        }
    }
}

/// Each absolute path with its folders resolved, and also what it links to, as dotfiles often do.
fn both_names(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut names = Vec::new();
    for path in paths {
        let existing = path.ancestors().skip(1).find(|folder| path.is_absolute() && folder.exists());
        match existing.and_then(|folder| Some(resolved(folder).join(path.strip_prefix(folder).ok()?))) {
            Some(name) => names.extend([resolved(&name), name]),
            None => names.push(path),
        }
    }
    names.dedup();
    names
}
