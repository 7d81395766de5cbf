//! The systemd user service, which `install` enables and `uninstall` removes.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use phasewall_protocol::{Client, Folders, sibling_binary};

const SOCKET: &str = "phasewall.socket";
const SERVICE: &str = "phasewall.service";
const SOCKET_UNIT: &str = include_str!("../../../packaging/systemd/phasewall.socket");
const SERVICE_UNIT: &str = include_str!("../../../packaging/systemd/phasewall.service");
const PACKAGED_START: &str = "ExecStart=/usr/bin/phasewalld";

/// Has systemd hold the daemon's socket. Gives a line for the person, or `None` if nothing was to be done.
pub fn enable(dry_run: bool) -> anyhow::Result<Option<String>> {
    let client = Client::from_env()?;
    let Some(folder) = unit_folder(client.folders()) else { return Ok(None) };
    let service = service_unit(&sibling_binary("phasewalld")?, client.folders());
    let units = [(folder.join(SOCKET), SOCKET_UNIT), (folder.join(SERVICE), &service)];
    let in_place = units.iter().all(|(path, text)| fs::read_to_string(path).is_ok_and(|old| old == *text));
    if in_place && systemctl(&["is-enabled", SOCKET]).is_ok() && systemctl(&["is-active", SOCKET]).is_ok() {
        return Ok(None);
    }
    if dry_run {
        return Ok(Some(format!("Would enable the systemd user unit {SOCKET} in {}.", folder.display())));
    }
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    for (path, text) in &units {
        fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    systemctl(&["daemon-reload"])?;
    // A daemon that was started on demand holds the socket's place.
    super::stop(&client)?;
    systemctl(&["enable", "--now", SOCKET])?;
    Ok(Some(format!("Enabled the systemd user unit {SOCKET}. Its log: journalctl --user -u phasewall")))
}

/// Undoes [`enable`]. The daemon then starts on demand again.
pub fn disable(dry_run: bool) -> anyhow::Result<Option<String>> {
    let folders = Folders::from_env()?;
    let managed = unit_folder(&folders);
    // With no manager running, as under `su`, the files still have to go.
    let folder = managed.clone().unwrap_or_else(|| folders.config.with_file_name("systemd/user"));
    if !folder.join(SOCKET).exists() {
        return Ok(None);
    }
    if dry_run {
        return Ok(Some(format!("Would remove the systemd user unit {SOCKET} from {}.", folder.display())));
    }
    if managed.is_some() {
        systemctl(&["stop", SOCKET, SERVICE])?;
    }
    let wants = folder.join("sockets.target.wants");
    for path in [wants.join(SOCKET), folder.join(SERVICE), folder.join(SOCKET)] {
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed.with_context(|| format!("cannot remove {}", path.display()))?,
        }
    }
    // Only a folder that holds nothing else goes.
    wants.ancestors().take(3).for_each(|folder| drop(fs::remove_dir(folder)));
    if managed.is_some() {
        systemctl(&["daemon-reload"])?;
    }
    Ok(Some(format!("Removed the systemd user unit {SOCKET}.")))
}

/// Where the user's manager looks for units, if one runs and serves this very HOME.
fn unit_folder(folders: &Folders) -> Option<PathBuf> {
    let shown = systemctl(&["show-environment"]).ok()?;
    let variable = |name: &str| {
        let value = shown.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='))?;
        // systemctl quotes a value as a shell would need it.
        let words = phasewall_parsers::split_words(value)?;
        words.first().map(PathBuf::from)
    };
    let home = variable("HOME").filter(|home| *home == folders.home)?;
    Some(variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("systemd/user"))
}

/// The packaged unit, for this binary and for folders that the manager's environment may not name.
fn service_unit(daemon: &Path, folders: &Folders) -> String {
    let variables = [("XDG_CONFIG_HOME", &folders.config), ("XDG_STATE_HOME", &folders.state)];
    let mut lines = vec![format!("ExecStart={}", unit_word(&daemon.to_string_lossy()))];
    for (name, ours) in variables {
        let setting = format!("{name}={}", ours.parent().unwrap_or(ours).display());
        lines.push(format!("Environment={}", unit_word(&setting)));
    }
    SERVICE_UNIT.replace(PACKAGED_START, &lines.join("\n"))
}

fn unit_word(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('%', "%%");
    format!("\"{escaped}\"")
}

fn systemctl(arguments: &[&str]) -> anyhow::Result<String> {
    let output = Command::new("systemctl").arg("--user").args(arguments).stdin(Stdio::null()).output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "`systemctl --user {}` failed: {}",
        arguments.join(" "),
        complaint.trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
