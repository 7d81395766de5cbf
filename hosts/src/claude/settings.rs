//! What Claude Code's settings files say about the hook and the shell.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Fields, environment};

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
    let enabled = |settings: &Fields| {
        let plugins: serde_json::Map<_, _> = settings.get("enabledPlugins")?;
        Some(plugins.iter().any(|(name, on)| name.starts_with("phasewall@") && *on == true))
    };
    look(file, enabled).unwrap_or(false)
}

/// Why the session must keep its old settings now that `changed` has changed.
pub(super) fn objection(changed: &Path) -> Option<String> {
    let config = super::config_folder(&environment::home()?);
    let project = super::project_folder().or_else(|| Some(changed.parent()?.parent()?.to_owned()))?;
    let files = files(&config, &project);
    let what = if disables_hooks(changed) {
        "turns all hooks off"
    } else if files.iter().any(|file| file == changed)
        // The executor wires the hook on the command line, so no file need name it.
        && environment::variable(environment::AGENT_VARIABLE).is_none()
        && !files.iter().any(|file| wires_hook(file))
    {
        "leaves phasewall's hook out"
    } else {
        return None;
    };
    Some(format!(
        "phasewall: {} now {what}, so this session keeps its old settings. The next session will be \
         unguarded: `phasewall doctor` names the fix.",
        changed.display()
    ))
}
