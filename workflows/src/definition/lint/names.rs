//! Every state, guard, class and glob that a workflow names must exist or make sense.

use crate::classes::{CLASSES, PATH_CLASSES};
use crate::definition::diagnostic::{Code, Findings, Place};
use crate::definition::{Destination, Guard, RETURN, State, Workflow};

pub fn check(workflow: &Workflow, findings: &mut Findings) {
    let mut names = Names { workflow, findings };
    names.state(&["initial"], &workflow.initial);
    for (name, state) in &workflow.states {
        names.exits(name, state);
        names.rules(name, state);
    }
    for (name, guard) in &workflow.guards {
        if let Guard::Run { run, .. } = guard {
            names.class(&["guards", name], run, &[]);
        }
    }
    for (name, interrupt) in &workflow.interrupts {
        let (path, pattern) = (["interrupts", name], &interrupt.file_pattern);
        names.state(&path, &interrupt.target);
        if let Err(error) = globset::Glob::new(pattern) {
            names.bad_glob(&path, pattern, &error.kind().to_string());
        } else if pattern.split('/').any(|part| ["", ".", "..", "~"].contains(&part)) {
            let message = format!("no file matches `{pattern}`, so `{name}` never fires");
            let help = "write a path from the project's top, such as `db/**`";
            names.findings.add(Code::NeverApplies, Place::Value(&path, pattern), message, help);
        }
    }
    let meta = &workflow.meta;
    let preview =
        meta.preview.iter().flat_map(|at| [&at.prepare_state, &at.deploy_state, &at.validate_state]);
    for state in preview.chain(meta.promotion.iter().map(|promotion| &promotion.promote_state)) {
        names.state(&["meta"], state);
    }
    for name in meta.failure_states.iter().filter(|name| !workflow.states.contains_key(*name)) {
        names.no_state(Code::NeverApplies, &["meta", "failure_states"], name);
    }
}

struct Names<'a, 'f> {
    workflow: &'a Workflow,
    findings: &'a mut Findings<'f>,
}

impl Names<'_, '_> {
    fn state(&mut self, path: &[&str], name: &str) {
        if name == RETURN {
            let help = "`$return` is the target of a plain exit, in a workflow that has `interrupts`";
            let message = "there is nowhere to return to from here".to_owned();
            self.findings.add(Code::UndefinedState, Place::Value(path, name), message, help);
        } else if !self.workflow.states.contains_key(name) {
            self.no_state(Code::UndefinedState, path, name);
        }
    }

    fn no_state(&mut self, code: Code, path: &[&str], name: &str) {
        let (message, known) = (format!("there is no state `{name}`"), self.workflow.states.keys());
        self.findings.unknown(code, Place::Value(path, name), message, name, known.map(String::as_str));
    }

    fn exits(&mut self, name: &str, state: &State) {
        let workflow = self.workflow;
        if let Some(next) = &state.safe_next {
            self.state(&["states", name, "safe_next"], next);
        }
        for (event, choice) in state.choices() {
            let path = ["states", name, "on", event];
            match &choice.destination {
                Destination::State(target) if target == RETURN && !workflow.interrupts.is_empty() => {}
                destination => destination.targets().into_iter().for_each(|target| self.state(&path, target)),
            }
            if let Destination::Fork { branches, .. } = &choice.destination {
                branches.values().for_each(|branch| self.state(&path, &branch.terminal));
            }
            for guard in choice.guards.iter().filter(|guard| !workflow.guards.contains_key(*guard)) {
                let (message, known) = (format!("there is no guard `{guard}`"), workflow.guards.keys());
                let place = Place::Value(&path, guard);
                self.findings.unknown(Code::UndefinedGuard, place, message, guard, known.map(String::as_str));
            }
        }
    }

    fn rules(&mut self, name: &str, state: &State) {
        for entry in state.rules.allowed_commands.iter().flatten() {
            self.class(&["states", name, "allowed_commands"], entry, &[]);
        }
        for entry in &state.rules.disallowed_commands {
            self.class(&["states", name, "disallowed_commands"], entry, &["@remote"]);
        }
        let path = ["states", name, "writable"];
        for glob in state.rules.writable.iter().flatten() {
            let bare = glob.trim_start_matches('!');
            if bare.starts_with('@') && !bare.contains(['/', '*', '.']) {
                let message = format!("there is no class of files `{bare}`");
                self.findings.unknown(
                    Code::UnknownClass,
                    Place::Value(&path, glob),
                    message,
                    bare,
                    PATH_CLASSES,
                );
            } else if bare.starts_with("~/") || bare.split('/').any(|part| part == "..") {
                self.bad_glob(
                    &path,
                    glob,
                    "it leaves the project; `writable_folders` in the settings opens other folders",
                );
            } else if let Some(rest) = bare.strip_prefix("./") {
                self.bad_glob(
                    &path,
                    glob,
                    &format!("gitignore-style globs never match `./`; write `/{rest}`"),
                );
            } else if let Err(error) = globset::Glob::new(bare) {
                self.bad_glob(&path, glob, &error.kind().to_string());
            }
        }
    }

    fn class(&mut self, path: &[&str], entry: &str, further: &[&'static str]) {
        let known = || CLASSES.iter().chain(further).copied();
        if entry.starts_with('@') && !known().any(|class| class == entry) {
            let message = format!("there is no class of commands `{entry}` here");
            self.findings.unknown(Code::UnknownClass, Place::Value(path, entry), message, entry, known());
        }
    }

    fn bad_glob(&mut self, path: &[&str], glob: &str, why: &str) {
        self.findings.add(
            Code::BadGlob,
            Place::Value(path, glob),
            format!("the glob `{glob}` cannot be used"),
            why,
        );
    }
}
