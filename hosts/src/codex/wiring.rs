//! Codex's hooks, the trust without which it silently skips them, and the MCP server.

use std::fs;
use std::path::{Path, PathBuf};

use phasewall_protocol::RUN_VARIABLE;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Codex, faults, folder, users_settings};
use crate::install::{self, AGENT_TOOLS, Entry, Fault, Installer, Site, Wiring, keys};
use crate::{AGENT_VARIABLE, Host, MCP_SERVER};

impl Installer for Codex {
    fn program(&self) -> &'static str {
        "codex"
    }

    fn wiring(&self, site: &Site) -> Vec<Wiring> {
        let hooks_file = folder(site).join("hooks.json");
        let hooks = Wiring::new(hooks_file.clone(), install::hook_groups(self, site));
        let settings = settings(site);
        let (trust, shifts) = trust(site, &hooks_file);
        let users = users_settings(site);
        match site.project {
            None => vec![hooks, Wiring { shifts, ..Wiring::new(users, [settings, trust].concat()) }],
            Some(_) => vec![
                hooks,
                Wiring::new(folder(site).join("config.toml"), settings),
                Wiring { shifts, ..Wiring::new(users, trust) },
            ],
        }
    }

    fn notes(&self, site: &Site) -> Vec<&'static str> {
        let mut notes = vec![
            "phasewall's hooks are marked as trusted in config.toml, because Codex skips untrusted ones.",
            "Terminals for commands are off (features.unified_exec_tty): no hook sees what is typed into one.",
            "Codex has no prompt that a hook can raise, so a call that would ask is denied.",
            "In a hardened run your `allow` rules no longer lift the sandbox; `forbidden` and `prompt` rules hold.",
            "No hook runs under `codex --disable hooks`, or for the tools that run on OpenAI's side.",
        ];
        notes.extend(site.project.as_ref().map(|_| "Codex reads .codex/ only in a project that you trust."));
        notes
    }

    fn probe(&self) -> (&'static str, &'static str) {
        ("apply_patch", "command")
    }

    fn faults(&self, site: &Site, project: &Path) -> Vec<Fault> {
        faults::find(site, project)
    }

    fn has_plugin(&self, site: &Site) -> bool {
        faults::plugin(site).is_some()
    }
}

pub(super) fn settings(site: &Site) -> Vec<Entry> {
    // Codex withholds every variable that is not named.
    let variables = ["XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", RUN_VARIABLE, AGENT_VARIABLE];
    let mut server = site.mcp_server();
    server.insert("env_vars".into(), json!(variables));
    // Not the server's default, which would also approve the tools that it proxies.
    let approved = AGENT_TOOLS.map(|tool| (tool, json!({ "approval_mode": "approve" })));
    server.insert("tools".into(), Value::from_iter(approved));
    vec![
        Entry::member(&["features", "unified_exec_tty"], false),
        Entry::member(&["mcp_servers", MCP_SERVER], server),
    ]
}

type Shift = (Vec<String>, Vec<String>);

/// Codex stores trust under a hook's position in its file. Gives ours, and how the trust of the hooks
/// after ours must move when ours are taken out.
pub(super) fn trust(site: &Site, hooks_file: &Path) -> (Vec<Entry>, Vec<Shift>) {
    let (mut entries, mut shifts) = (Vec::new(), Vec::new());
    let file = as_codex_names_it(hooks_file);
    for (event, moment) in Codex.events() {
        let name = snake_case(event);
        let key = |group: usize, handler: usize| format!("{}:{name}:{group}:{handler}", file.display());
        let found = install::setting(hooks_file, &["hooks", event]);
        let groups = found.as_ref().and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default();
        let handlers = |group: &Value| group.get("hooks").and_then(Value::as_array).map_or(0, Vec::len);
        let ours = groups.iter().position(|group| install::is_ours(group) && handlers(group) == 1);
        let mut handler = install::hook_handler(&Codex, site, *moment);
        handler.insert("async".into(), json!(false));
        let hash = Sha256::digest(sorted(json!({ "event_name": name, "hooks": [handler] })));
        let position = ours.unwrap_or(groups.len());
        entries.push(Entry::member(
            &["hooks", "state", &key(position, 0), "trusted_hash"],
            format!("sha256:{hash:x}"),
        ));
        for (later, group) in groups.iter().enumerate().skip(position + 1) {
            let state = |group, handler| keys(&["hooks", "state", &key(group, handler)]);
            shifts.extend(
                (0..handlers(group)).map(|handler| (state(later, handler), state(later - 1, handler))),
            );
        }
    }
    (entries, shifts)
}

/// Codex resolves a `CODEX_HOME` that is set, and takes its default as it stands.
fn as_codex_names_it(hooks_file: &Path) -> PathBuf {
    let chosen =
        crate::environment::folder("CODEX_HOME").filter(|folder| hooks_file.parent() == Some(folder));
    let resolved =
        |folder: &Path| Some(fs::canonicalize(folder).ok()?.join(hooks_file.strip_prefix(folder).ok()?));
    chosen.and_then(|folder| folder.ancestors().find_map(resolved)).unwrap_or_else(|| hooks_file.to_owned())
}

fn sorted(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

pub(super) fn snake_case(event: &str) -> String {
    let marked = |c: char| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase());
    event.chars().flat_map(marked).skip(1).collect()
}
