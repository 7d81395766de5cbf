//! The targets of a makefile.

use std::collections::{BTreeMap, BTreeSet};

use super::{Folder, Task, identifiers, with_includes};
use crate::classes::script::has_word;

/// In the order in which make looks for them.
const FILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
/// Variables and targets that change how every recipe runs.
const SPECIAL: &str = "SHELL .SHELLFLAGS MAKEFLAGS GNUMAKEFLAGS MAKE PATH VPATH .RECIPEPREFIX .DEFAULT_GOAL .IGNORE .ONESHELL .DEFAULT %";
const DIRECTIVES: &str =
    "include -include sinclude ifeq ifneq ifdef ifndef else endif export unexport undefine vpath";

#[derive(Default)]
struct Makefile {
    name: &'static str,
    rules: Vec<Rule>,
    /// Every assignment to each variable: the operator and the value.
    variables: BTreeMap<String, Vec<(String, String)>>,
    directives: Vec<String>,
}

struct Rule {
    targets: String,
    prerequisites: String,
    recipe: Vec<String>,
}

pub fn find(folder: &Folder, target: &str) -> Option<Task> {
    let makefile = Makefile::read(folder)?;
    let place = folder.label(makefile.name);
    if target.is_empty() {
        let mut targets = makefile.rules.iter().flat_map(|rule| rule.targets.split_whitespace());
        let first = targets.find(|target| !target.starts_with(['.', '%']))?.to_owned();
        return Some(Task {
            name: format!("the first target in {place}"),
            definition: first.clone(),
            needs: vec![first],
            ..Task::default()
        });
    }
    let rules = makefile.rules_for(target);
    let mut task = Task { name: format!("the target `{target}` in {place}"), ..Task::default() };
    for rule in &rules {
        let prerequisites = makefile.expand(&rule.prerequisites);
        // A rule may also set a variable for its target alone.
        if rule.prerequisites.contains('=') {
            task.definition += &rule.prerequisites;
        }
        task.needs
            .extend(prerequisites.split_whitespace().filter(|name| makefile.is_task(name)).map(String::from));
        task.scripts
            .extend(rule.recipe.iter().map(|line| makefile.expand(line.trim_start_matches(['@', '-', '+']))));
        task.definition += &makefile.with_variables(&rule.recipe.join("\n"));
    }
    // make runs nothing for a target that is not phony while a file of that name exists.
    let is_skipped = !makefile.is_phony(target) && !makefile.makes_file(target) && folder.has(target);
    task.definition += &format!("{:?} {is_skipped}", task.needs);
    (!rules.is_empty()).then_some(task)
}

pub fn settings(folder: &Folder) -> Vec<(String, String)> {
    let Some(makefile) = Makefile::read(folder) else { return Vec::new() };
    let mut text = makefile.directives.join("\n");
    for name in SPECIAL.split(' ') {
        text.extend(
            makefile.variables.contains_key(name).then(|| makefile.with_variables(&format!("$({name})"))),
        );
        text.extend(
            makefile
                .rules_for(name)
                .iter()
                .map(|rule| format!("{name}:{} {:?}", rule.prerequisites, rule.recipe)),
        );
    }
    vec![(format!("the settings in {}", folder.label(makefile.name)), text)]
}

impl Makefile {
    fn read(folder: &Folder) -> Option<Self> {
        let (name, text) = folder.first(&FILES)?;
        let text = with_includes(folder, text, included).replace("\\\n", " ");
        let mut makefile = Self { name, ..Self::default() };
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if let (Some(step), Some(rule)) = (line.strip_prefix('\t'), makefile.rules.last_mut()) {
                rule.recipe.extend(
                    Some(step.trim().to_owned()).filter(|step| !step.is_empty() && !step.starts_with('#')),
                );
                continue;
            }
            let line = line.split('#').next().unwrap_or_default().trim();
            let line = line.strip_prefix("override ").unwrap_or(line);
            if let Some(name) = line.strip_prefix("define ").and_then(|rest| identifiers(rest).next()) {
                let body: Vec<_> = lines.by_ref().take_while(|line| line.trim() != "endef").collect();
                makefile
                    .variables
                    .entry(name.to_owned())
                    .or_default()
                    .push(("=".to_owned(), body.join("\n")));
            } else if !line.is_empty() {
                makefile.statement(line);
            }
        }
        Some(makefile)
    }

    fn statement(&mut self, line: &str) {
        let first = line.split([' ', '(']).next().unwrap_or_default();
        let is_directive = has_word(DIRECTIVES, first) || line.contains("$(eval") || line.contains("${eval");
        let assignment = line.split_once('=').filter(|(left, _)| !left.trim_end_matches(':').contains(':'));
        if is_directive {
            self.directives.push(line.to_owned());
        }
        if let Some((left, value)) = assignment {
            let name = left.trim_end_matches([':', '?', '+', '!']);
            let assigned = (left.get(name.len()..).unwrap_or_default().to_owned(), value.trim().to_owned());
            let name = self.expand(name.trim().trim_start_matches("export ").trim());
            self.variables.entry(name).or_default().push(assigned);
        } else if let Some((targets, rest)) = line.split_once(':').filter(|_| !is_directive) {
            let (prerequisites, step) =
                rest.split_once(';').map_or((rest, None), |(left, step)| (left, Some(step)));
            let (targets, recipe) =
                (self.expand(targets), step.map(|step| step.trim().to_owned()).into_iter().collect());
            self.rules.push(Rule {
                targets,
                prerequisites: prerequisites.trim_matches([':', ' ']).to_owned(),
                recipe,
            });
        } else if !is_directive {
            self.directives.push(line.to_owned());
        }
    }

    fn rules_for(&self, target: &str) -> Vec<&Rule> {
        self.rules.iter().filter(|rule| has_word(&rule.targets, target)).collect()
    }

    fn is_phony(&self, target: &str) -> bool {
        self.rules_for(".PHONY").iter().any(|rule| has_word(&self.expand(&rule.prerequisites), target))
    }

    fn makes_file(&self, target: &str) -> bool {
        let makes = |step: &String| step.contains("$@") || step.contains(&format!("-o {target}"));
        target.contains(['.', '/']) || self.rules_for(target).iter().any(|rule| rule.recipe.iter().any(makes))
    }

    /// A rule that builds a file lists sources and flags, which honest work changes, so it is not followed.
    fn is_task(&self, target: &str) -> bool {
        !self.rules_for(target).is_empty() && (self.is_phony(target) || !self.makes_file(target))
    }

    /// The text, then the assignments to each variable that it uses, however indirectly.
    fn with_variables(&self, text: &str) -> String {
        let (mut whole, mut pending, mut seen) = (text.to_owned(), vec![text], BTreeSet::new());
        while let Some(text) = pending.pop() {
            let references = text
                .split('$')
                .skip(1)
                .map(|rest| rest.trim_start_matches(['(', '{']).trim_start_matches("call "));
            let names = references.filter_map(|rest| rest.split([')', '}', ':', ',', ' ']).next());
            for name in names.filter(|name| seen.insert(*name)) {
                for (operator, value) in self.variables.get(name).into_iter().flatten() {
                    whole += &format!("\n{name}{operator}={value}");
                    pending.push(value);
                }
            }
        }
        whole
    }

    /// Plain references filled in, a few levels deep, which is enough to see what a recipe calls.
    fn expand(&self, text: &str) -> String {
        let mut text = text.replace("$(MAKE)", "make").replace("${MAKE}", "make");
        for _ in 0..4 {
            let mut pieces = text.split('$');
            let mut expanded = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let reference = piece.strip_prefix(['(', '{']).and_then(|rest| rest.split_once([')', '}']));
                match reference.and_then(|(name, rest)| Some((self.variables.get(name)?.last()?, rest))) {
                    Some(((_, value), rest)) if expanded.len() < 1 << 16 => expanded.extend([value, rest]),
                    _ => expanded.extend(["$", piece]),
                }
            }
            text = expanded;
        }
        text
    }
}

fn included(line: &str) -> Vec<&str> {
    let mut words = line.split_whitespace();
    if words.next().is_some_and(|first| has_word("include -include sinclude", first)) {
        words.collect()
    } else {
        Vec::new()
    }
}
