//! The scripts in package.json.

use super::{Folder, Task};
use crate::yaml::{self, Node};

/// Settings that say only where packages come from, or how they are installed.
const HARMLESS: [&str; 12] = [
    "registry",
    "//",
    "@",
    "save",
    "legacy-peer-deps",
    "engine-strict",
    "package-lock",
    "fund",
    "audit",
    "strict-",
    "auto-install-peers",
    "shamefully-hoist",
];

pub fn manifest(folder: &Folder) -> Option<Node> {
    let text = folder.text("package.json")?;
    // npm takes the last of two equal keys, where our own reader refuses the file.
    yaml::parse(&serde_json::from_str::<serde_json::Value>(&text).ok()?.to_string()).ok()
}

pub fn find(folder: &Folder, name: &str) -> Option<Task> {
    let manifest = manifest(folder)?;
    let scripts = manifest.get("scripts")?;
    let name = name.trim_start_matches("npm:");
    let label = format!("scripts.{name} in {}", folder.label("package.json"));
    if let Some((start, _)) = name.split_once('*') {
        let needs = scripts
            .entries()
            .iter()
            .map(|script| script.key.clone())
            .filter(|key| key.starts_with(start) && !key.contains('*'));
        return Some(Task { name: label, needs: needs.collect(), ..Task::default() });
    }
    if name == "t" && scripts.get(name).is_none() {
        return find(folder, "test");
    }
    let script = scripts.get(name)?.text()?.to_owned();
    let needs = vec![format!("pre{name}"), format!("post{name}")];
    Some(Task { name: label, definition: script.clone(), scripts: vec![script], needs })
}

pub fn settings(folder: &Folder) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for name in [".npmrc", ".yarnrc", "bunfig.toml"] {
        let text = folder.settings(name).unwrap_or_default();
        let matters = |line: &&str| {
            !line.starts_with(['#', ';']) && !HARMLESS.iter().any(|start| line.starts_with(start))
        };
        found.push((folder.label(name), text.lines().map(str::trim).filter(matters).collect()));
    }
    for (name, keys) in
        [(".yarnrc.yml", ["yarnPath", "plugins"]), ("pnpm-workspace.yaml", ["scriptShell", "nodeOptions"])]
    {
        let settings = folder.text(name).and_then(|text| yaml::parse(&text).ok());
        let values = keys.iter().filter_map(|key| Some(settings.as_ref()?.get(key)?.to_json().to_string()));
        found.push((folder.label(name), values.collect()));
    }
    found
}
