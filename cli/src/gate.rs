//! What a person is shown at a gate.

use phasewall_daemon::git;
use phasewall_protocol::RunView;

/// What the run has changed so far, for the person who must answer its gate.
pub fn diff_at_gate(run: &RunView) -> Option<String> {
    let diff = git::diff_since(&run.project, run.gate.as_ref().and(run.base.as_ref())?)?;
    Some(if diff.is_empty() {
        "No file has changed so far.".into()
    } else {
        format!("Changes so far:\n{diff}")
    })
}
