//! mise's tasks, in its settings or as files.

use toml_edit::{DocumentMut, Item};

use super::{Folder, Task};
use crate::classes::pin::toml_text;

const FILES: [&str; 8] = [
    "mise.local.toml",
    ".mise.local.toml",
    "mise.toml",
    ".mise.toml",
    "mise/config.toml",
    ".mise/config.toml",
    ".config/mise.toml",
    ".config/mise/config.toml",
];
const FOLDERS: [&str; 5] = ["mise-tasks", ".mise-tasks", "mise/tasks", ".mise/tasks", ".config/mise/tasks"];

pub fn find(folder: &Folder, name: &str) -> Option<Task> {
    let name = if name.is_empty() { "default" } else { name };
    let mut task = Task { name: format!("the mise task `{}`", folder.label(name)), ..Task::default() };
    for (file, settings) in read(folder) {
        let Some(item) = settings.get("tasks").and_then(|tasks| tasks.get(name)) else { continue };
        task.definition += &format!("{file}: {}", toml_text(item, &["description"]));
        task.scripts.extend(texts(item.get("run").or(item.get("file")).unwrap_or(item)));
        task.needs.extend(["depends", "depends_post"].iter().filter_map(|key| item.get(key)).flat_map(texts));
    }
    for text in FOLDERS.iter().filter_map(|tasks| folder.text(&format!("{tasks}/{}", name.replace(':', "/"))))
    {
        task.definition += &text;
        task.scripts.push(text);
    }
    (!task.definition.is_empty()).then_some(task)
}

pub fn settings(folder: &Folder) -> Vec<(String, String)> {
    let keys = ["env", "vars", "settings", "task_config", "hooks"];
    let text = |settings: DocumentMut| {
        keys.iter().filter_map(|key| settings.get(key)).map(|item| toml_text(item, &[])).collect()
    };
    read(folder)
        .map(|(file, settings)| (format!("the settings in {}", folder.label(file)), text(settings)))
        .collect()
}

fn read(folder: &Folder) -> impl Iterator<Item = (&'static str, DocumentMut)> {
    FILES.into_iter().filter_map(|file| Some((file, folder.text(file)?.parse().ok()?)))
}

fn texts(item: &Item) -> Vec<String> {
    let listed = item.as_array().into_iter().flatten().filter_map(|value| value.as_str());
    item.as_str().into_iter().chain(listed).map(String::from).collect()
}
