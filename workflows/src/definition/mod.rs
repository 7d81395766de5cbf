//! The workflow file.

mod model;

pub use model::*;

/// Why a file cannot be used, rendered with its name, line and marked span.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(pub String);

/// Reads and validates a workflow in YAML or JSON. `name` is only for messages.
pub fn load(name: &str, _text: &str) -> Result<Workflow, LoadError> {
    Err(LoadError(format!("{name}: no format is readable yet")))
}
