//! What Claude Code's settings files say about the hook and the shell.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use phasewall_protocol::{Folders, RUN_VARIABLE};
use serde_json::Value;

use crate::{Fields, environment, install};

pub(super) const MANAGED_FOLDER: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };

/// The settings files, the one that wins first.
pub(super) fn files(config: &Path, project: &Path) -> [PathBuf; 4] {
    [
        Path::new(MANAGED_FOLDER).join("managed-settings.json"),
        project.join(".claude/settings.local.json"),
        project.join(".claude/settings.json"),
        config.join("settings.json"),
    ]
}

fn look<T>(file: &Path, find: impl FnOnce(&Fields) -> Option<T>) -> Option<T> {
    let text = fs::read_to_string(file).ok()?;
    find(&Fields::parse(text.trim_start_matches('\u{feff}').as_bytes()).ok()?)
}

pub(super) fn sandboxes_shell(config: &Path, project: &Path) -> bool {
    let enabled = |file: &PathBuf| look(file, |settings| settings.get::<Fields>("sandbox")?.get("enabled"));
    files(config, project).iter().find_map(enabled).unwrap_or(false)
}

fn disables_hooks(file: &Path) -> bool {
    look(file, |settings| settings.get("disableAllHooks")).unwrap_or(false)
}

/// Whether a file has the hook judge every tool, itself or through the plugin.
fn wires_hook(file: &Path) -> bool {
    let judges_all = |group: &Fields| {
        let ours = |hook: &Fields| {
            hook.text("command").is_some_and(|line| line.contains("phasewall-hook"))
                && hook.get("async") != Some(true)
                && hook.raw("if").is_none()
        };
        matches!(group.text("matcher").as_deref(), None | Some("*" | ".*"))
            && group.get::<Vec<Fields>>("hooks").is_some_and(|hooks| hooks.iter().any(ours))
    };
    let direct = |settings: &Fields| {
        Some(settings.get::<Fields>("hooks")?.get::<Vec<Fields>>("PreToolUse")?.iter().any(judges_all))
    };
    look(file, direct).unwrap_or(false) || enables_plugin(file)
}

pub(super) fn enables_plugin(file: &Path) -> bool {
    plugin_switch(file) == Some(true)
}

fn plugin_switch(file: &Path) -> Option<bool> {
    look(file, |settings| {
        let plugins: BTreeMap<String, Value> = settings.get("enabledPlugins")?;
        plugins.iter().filter(|(name, _)| name.starts_with("phasewall@")).map(|(_, on)| *on != false).max()
    })
}

/// Whether a file would have the hook speak to another daemon, or about another run.
fn redirects_hook(file: &Path) -> bool {
    let set: BTreeMap<String, Value> = look(file, |settings| settings.get("env")).unwrap_or_default();
    ["HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", RUN_VARIABLE]
        .into_iter()
        .any(|name| set.get(name).is_some_and(|new| *new != environment::variable(name).unwrap_or_default()))
}

/// The folders that the settings choose for plans and memories, apart from the project itself.
pub(super) fn notebooks(config: &Path, project: &Path) -> Vec<PathBuf> {
    let chosen = |name| {
        let folder: PathBuf =
            files(config, project).iter().find_map(|file| look(file, |all| all.get(name)))?;
        let folder = match folder.strip_prefix("~") {
            Ok(rest) => environment::home()?.join(rest),
            Err(_) => project.join(folder),
        };
        (!project.starts_with(&folder) && folder.iter().all(|name| name != "..")).then_some(folder)
    };
    ["plansDirectory", "autoMemoryDirectory"].into_iter().filter_map(chosen).collect()
}

/// Why the session must keep its old settings now that `changed` has changed.
pub(super) fn objection(changed: &Path) -> Option<String> {
    let folders = Folders::from_env().ok()?;
    let project = super::project_folder().or_else(|| Some(changed.parent()?.parent()?.to_owned()))?;
    let files = files(&super::config_folder(&folders.home), &project);
    let dropped = install::has_receipt(&folders.state, changed) && !files.iter().any(|file| wires_hook(file));
    let what = if disables_hooks(changed) {
        "turns all hooks off"
    } else if redirects_hook(changed) {
        "changes the variables by which the hook finds its run"
    } else if dropped
        || (plugin_switch(changed) == Some(false) && environment::folder("CLAUDE_PLUGIN_ROOT").is_some())
    {
        "leaves phasewall's hook out"
    } else {
        return None;
    };
    Some(format!(
        "phasewall: {} now {what}, so this session keeps its old settings. The next session will be \
         unguarded unless that is mended.",
        changed.display()
    ))
}
