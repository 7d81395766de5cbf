//! The tool calls in a host's record of a past conversation.

use std::path::PathBuf;

use phasewall_workflows::call::{Call, Traits};

use crate::Fields;

/// Reads a transcript, one line of JSON at a time.
pub trait Transcript {
    /// The calls on a line, with `None` for each that cannot be made out. Another host's lines have none.
    fn calls(&mut self, line: &Fields) -> Vec<Option<Call>>;

    /// How the host behaves, given the folder in which the conversation began.
    fn traits(&self, _origin: PathBuf) -> Traits {
        Traits::default()
    }
}
