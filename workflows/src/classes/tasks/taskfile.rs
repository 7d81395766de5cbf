//! The tasks of a Taskfile.

use super::{Folder, Task};
use crate::yaml::{self, Node};

/// In the order in which task looks for them.
const FILES: [&str; 8] = [
    "Taskfile.yml",
    "taskfile.yml",
    "Taskfile.yaml",
    "taskfile.yaml",
    "Taskfile.dist.yml",
    "taskfile.dist.yml",
    "Taskfile.dist.yaml",
    "taskfile.dist.yaml",
];

pub fn find(folder: &Folder, name: &str) -> Option<Task> {
    let (file, text) = folder.first(&FILES)?;
    let name = if name.is_empty() { "default" } else { name };
    task_in(folder, &folder.label(file), &text, name).or_else(|| {
        let (space, name) = name.split_once(':')?;
        let root = yaml::parse(&text).ok()?;
        let include = &root.locate(&["includes", space])?.node;
        let path = include.get("taskfile").unwrap_or(include).text()?;
        let text = folder.text(path).or_else(|| Some(folder.at(path).first(&FILES)?.1))?;
        let task = task_in(folder, &folder.label(path), &text, name)?;
        Some(Task { needs: task.needs.iter().map(|need| format!("{space}:{need}")).collect(), ..task })
    })
}

fn task_in(folder: &Folder, place: &str, text: &str, name: &str) -> Option<Task> {
    let root = yaml::parse(text).ok()?;
    let node = &root.locate(&["tasks", name])?.node;
    let mut definition = node.to_json();
    if let Some(fields) = definition.as_object_mut() {
        fields.retain(|key, _| key != "desc" && key != "summary");
    }
    let mut task = Task {
        name: format!("the task `{name}` in {place}"),
        definition: definition.to_string(),
        ..Task::default()
    };
    let called = |step: &Node| Some(step.get("task")?.text()?.to_owned());
    let dependencies = node.get("deps").map(Node::items).unwrap_or_default();
    task.needs.extend(
        dependencies.iter().filter_map(|step| step.text().map(String::from).or_else(|| called(step))),
    );
    let start = node.get("dir").and_then(Node::text).filter(|dir| folder.has(dir)).unwrap_or(".");
    for step in node.get("cmds").unwrap_or(node).items().iter().chain([node]) {
        task.needs.extend(called(step));
        let script = step.get("cmd").unwrap_or(step).text();
        task.scripts.extend(script.map(|script| format!("cd {}\n{script}", phasewall_parsers::quote(start))));
    }
    for variable in root.get("vars").map(Node::entries).unwrap_or_default() {
        if task.definition.contains(&format!(".{}", variable.key)) {
            task.definition += &variable.node.to_json().to_string();
        }
    }
    Some(task)
}

pub fn settings(folder: &Folder) -> Vec<(String, String)> {
    let Some((file, root)) =
        folder.first(&FILES).and_then(|(file, text)| Some((file, yaml::parse(&text).ok()?)))
    else {
        return Vec::new();
    };
    let keys = ["env", "dotenv", "set", "shopt", "includes"].into_iter();
    let text = keys.filter_map(|key| Some(format!("{key}={}", root.get(key)?.to_json()))).collect();
    vec![(format!("the settings in {}", folder.label(file)), text)]
}
