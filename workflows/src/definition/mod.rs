//! The workflow file: text goes through `shape`, `lower` and `lint`, and comes out as the model.

mod builtin;
mod diagnostic;
mod format;
mod lint;
mod lower;
mod model;
mod powers;
mod shape;
#[cfg(test)]
mod tests;

pub use builtin::BUILT_IN;
pub use diagnostic::{Code, Diagnostic, Severity, nearest, printable, steers_terminal};
pub use model::*;
pub use shape::schema;

use self::diagnostic::{Findings, Place};
use crate::yaml::{self, Node};

/// Why a file cannot be used, rendered with its name, line and marked span.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(pub String);

#[derive(Debug, Clone)]
pub struct Validation {
    /// `None` if there is an error.
    pub workflow: Option<Workflow>,
    pub diagnostics: Vec<Diagnostic>,
}

/// Reads and validates a workflow in YAML or JSON. `name` is only for messages.
pub fn load(name: &str, text: &str) -> Result<Workflow, LoadError> {
    let Validation { workflow, diagnostics } = examine(text, |_, _| {});
    workflow.ok_or_else(|| {
        let text = yaml::normalize(text);
        let errors = diagnostics.iter().filter(|found| found.code.severity() == Severity::Error);
        let shown: Vec<_> = errors.map(|error| error.render(name, &text)).collect();
        LoadError(format!("{} is not a valid workflow\n{}", printable(name), shown.join("\n")))
    })
}

/// Finds all that is wrong with a file. `can_find` tells whether an invoked workflow exists.
pub fn validate(text: &str, can_find: &mut dyn FnMut(&str) -> bool) -> Validation {
    examine(text, |workflow, findings| {
        if !findings.has_errors() {
            lint::flow::check(workflow, findings);
        }
        lint::phases::check(workflow, findings);
        for name in workflow.invoked().into_iter().filter(|name| !can_find(name)) {
            let message = format!("no workflow `{name}` was found, and a run cannot start without it");
            let help = "put it beside this file, or in .phasewall/workflows/";
            findings.add(Code::UnknownWorkflow, Place::Value(&["states"], name), message, help);
        }
    })
}

/// Finds the errors, and leaves what does not stop a run to `advise`.
fn examine(text: &str, advise: impl FnOnce(&Workflow, &mut Findings)) -> Validation {
    let root = match yaml::parse(text) {
        Ok(root) => root,
        Err(yaml::Error { message, span, .. }) => {
            let diagnostics = vec![Diagnostic { code: Code::Syntax, message, help: None, span }];
            return Validation { workflow: None, diagnostics };
        }
    };
    let mut findings = Findings::new(definition_of(&root));
    let workflow = read(&root, &yaml::normalize(text), &mut findings);
    if let Some(workflow) = &workflow {
        lint::names::check(workflow, &mut findings);
        advise(workflow, &mut findings);
    }
    Validation { workflow: workflow.filter(|_| !findings.has_errors()), diagnostics: findings.finish() }
}

/// The `id` in a file, whether or not the rest of it is valid.
pub fn id_of(text: &str) -> Option<String> {
    Some(definition_of(&yaml::parse(text).ok()?).get("id")?.text()?.to_owned())
}

fn wrapped_definition(root: &Node) -> Option<&Node> {
    root.get("definition").filter(|_| root.get("states").is_none())
}

fn definition_of(root: &Node) -> &Node {
    wrapped_definition(root).unwrap_or(root)
}

fn read(root: &Node, text: &str, findings: &mut Findings) -> Option<Workflow> {
    let is_gateway = wrapped_definition(root).is_some();
    shape::check(root, is_gateway, text, findings);
    if findings.has_errors() {
        return None;
    }
    let file = if is_gateway { root.to_json() } else { serde_json::json!({ "definition": root.to_json() }) };
    match serde_json::from_value(file) {
        Ok(gateway) => {
            Some(lower::workflow(gateway, definition_of(root), findings)).filter(|_| !findings.has_errors())
        }
        Err(error) => {
            findings.add(
                Code::WrongType,
                Place::Span(None),
                error.to_string(),
                "`phasewall schema` describes every key",
            );
            None
        }
    }
}
