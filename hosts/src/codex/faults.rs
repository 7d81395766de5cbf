//! What in Codex's settings keeps phasewall's hooks from holding it.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{Codex, folder, users_settings, wiring};
use crate::Host;
use crate::install::{self, Fault, Site, Wired};

pub(super) fn find(site: &Site, project: &Path) -> Vec<Fault> {
    let mut faults =
        Vec::from_iter(install::ignored_unless_plain_json(&folder(site).join("hooks.json"), false));
    for file in [users_settings(site), project.join(".codex/config.toml")] {
        faults.extend(of_features(&file));
    }
    match plugin(site).filter(|_| Wired::find(&Codex, site) == Some(Wired::ByPlugin)) {
        Some(plugin) => faults.extend(of_plugin(site, &plugin)),
        None => faults.extend(of_trust(site)),
    }
    if site.project.is_some() {
        faults.extend(of_project(site, project));
    }
    faults
}

/// The plugin's full name, if the user has it switched on.
pub(super) fn plugin(site: &Site) -> Option<String> {
    let plugins = install::setting(&users_settings(site), &["plugins"]).filter(|_| site.project.is_none())?;
    let is_ours = |name: &str, plugin: &Value| name.starts_with("phasewall@") && is_enabled(plugin);
    plugins.as_object()?.iter().find(|(name, plugin)| is_ours(name, plugin)).map(|(name, _)| name.clone())
}

fn is_enabled(table: &Value) -> bool {
    table.get("enabled") != Some(&json!(false))
}

/// The hash under which the user trusts a hook that is switched on.
fn trusted_hash(site: &Site, hook: &str) -> Option<Value> {
    let state = install::setting(&users_settings(site), &["hooks", "state", hook])?;
    state.get("trusted_hash").filter(|_| is_enabled(&state)).cloned()
}

fn of_features(file: &Path) -> impl Iterator<Item = Fault> {
    let features = [
        ("hooks", false, "turns all hooks off"),
        ("codex_hooks", false, "turns all hooks off"),
        ("unified_exec_tty", true, "lets the agent type into a running shell unseen"),
    ];
    features
        .into_iter()
        .filter(|(feature, bad, _)| install::setting(file, &["features", feature]) == Some(json!(bad)))
        .map(|(feature, bad, effect)| Fault {
            what: format!("features.{feature} = {bad} in {} {effect}", file.display()),
            fix: format!("set it to {}", !bad),
        })
}

fn of_trust(site: &Site) -> Option<Fault> {
    let (wanted, _) = wiring::trust(site, &folder(site).join("hooks.json"));
    let is_trusted = |entry: &install::Entry| {
        entry.path.get(2).and_then(|hook| trusted_hash(site, hook)).as_ref() == Some(&entry.value)
    };
    (!wanted.iter().all(is_trusted)).then(|| Fault {
        what: "phasewall's hooks are untrusted or switched off, so Codex skips them".into(),
        fix: format!("run `{}`, or trust and enable them under /hooks", site.install_command(&Codex)),
    })
}

/// A plugin can neither trust its own hooks nor change a setting.
fn of_plugin(site: &Site, plugin: &str) -> impl Iterator<Item = Fault> {
    let hook = |event| format!("{plugin}:codex/hooks.json:{}:0:0", wiring::snake_case(event));
    let untrusted = Codex.events().iter().any(|(event, _)| trusted_hash(site, &hook(event)).is_none());
    let untrusted = untrusted.then(|| Fault {
        what: "the plugin's hooks are untrusted or switched off, so Codex skips them".into(),
        fix: "trust and enable them under /hooks, or run `phasewall install codex`".into(),
    });
    let users = users_settings(site);
    let terminals = install::setting(&users, &["features", "unified_exec_tty"]).is_none().then(|| Fault {
        what: "commands get terminals, which lets the agent type into a running shell unseen".into(),
        fix: format!(
            "set features.unified_exec_tty = false in {}, or run `phasewall install codex`",
            users.display()
        ),
    });
    untrusted.into_iter().chain(terminals)
}

fn of_project(site: &Site, project: &Path) -> impl Iterator<Item = Fault> {
    let level =
        install::setting(&users_settings(site), &["projects", &project.to_string_lossy(), "trust_level"]);
    let untrusted = (level != Some(json!("trusted"))).then(|| Fault {
        what: "Codex does not trust this project, so it ignores .codex/hooks.json".into(),
        fix: "start codex here once and trust the folder".into(),
    });
    let is_worktree = fs::read_to_string(project.join(".git")).is_ok_and(|git| git.contains("/worktrees/"));
    let unread = is_worktree.then(|| Fault {
        what: "Codex does not read the hooks of a linked git worktree".into(),
        fix: "wire the main checkout or the user's settings instead".into(),
    });
    untrusted.into_iter().chain(unread)
}
