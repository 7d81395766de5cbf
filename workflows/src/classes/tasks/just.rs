//! The recipes of a justfile.

use super::{Folder, Task, identifiers, with_includes};

const FILES: [&str; 4] = ["justfile", "Justfile", ".justfile", "JUSTFILE"];

/// A line that is not indented, with the attributes before it and the indented lines after it.
#[derive(Default)]
struct Item {
    attributes: String,
    head: String,
    body: Vec<String>,
}

impl Item {
    fn is_setting(&self) -> bool {
        ["set ", "export ", "import", "mod "].iter().any(|start| self.head.starts_with(start))
    }

    fn name(&self) -> Option<&str> {
        identifiers(self.head.trim_start_matches("alias ")).next()
    }

    fn is_variable(&self) -> bool {
        self.head.contains(":=") && !self.head.starts_with("alias ")
    }

    fn is_recipe(&self) -> bool {
        self.head.contains(':') && !self.is_variable() && !self.is_setting()
    }

    fn text(&self) -> String {
        format!("{}{}\n{}\n", self.attributes, self.head, self.body.join("\n"))
    }
}

pub fn find(folder: &Folder, name: &str) -> Option<Task> {
    let (file, items) = read(folder)?;
    let recipes = || items.iter().filter(|item| item.is_recipe());
    let name = if name.is_empty() { recipes().next()?.name()? } else { name };
    let mut task = Task { name: format!("the recipe `{name}` in {}", folder.label(file)), ..Task::default() };
    for recipe in recipes().filter(|recipe| recipe.name() == Some(name)) {
        task.definition += &recipe.text();
        task.needs.extend(
            recipe.head.split_once(':').into_iter().flat_map(|(_, rest)| identifiers(rest)).map(String::from),
        );
        task.scripts.extend(recipe.body.iter().map(|line| line.trim_start_matches(['@', '-']).to_owned()));
    }
    let mut unused: Vec<_> = items.iter().filter(|item| item.is_variable()).collect();
    let is_used = |item: &Item, text: &str| identifiers(text).any(|word| Some(word) == item.name());
    while let Some(index) = unused.iter().position(|variable| is_used(variable, &task.definition)) {
        task.definition += &unused.remove(index).text();
    }
    (!task.definition.is_empty()).then_some(task)
}

pub fn settings(folder: &Folder) -> Vec<(String, String)> {
    let Some((file, items)) = read(folder) else { return Vec::new() };
    let text = items.iter().filter(|item| item.is_setting()).map(Item::text).collect();
    vec![(format!("the settings in {}", folder.label(file)), text)]
}

fn read(folder: &Folder) -> Option<(&'static str, Vec<Item>)> {
    let (file, text) = folder.first(&FILES)?;
    let text = with_includes(folder, text, |line| {
        line.strip_prefix("import").map(|rest| rest.trim_matches(['?', ' ', '\'', '"'])).into_iter().collect()
    });
    let (mut items, mut attributes) = (Vec::<Item>::new(), String::new());
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        match items.last_mut() {
            Some(item) if line.starts_with([' ', '\t']) => item.body.push(line.trim().to_owned()),
            _ if line.starts_with('[') => attributes += line,
            _ => items.push(Item {
                attributes: std::mem::take(&mut attributes),
                head: line.trim().to_owned(),
                body: Vec::new(),
            }),
        }
    }
    Some((file, items))
}
