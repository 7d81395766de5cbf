//! The stable codes of findings. `docs/policy.md` has a row for each.

use phasewall_parsers::Span;

use crate::codes::codes;
use crate::verdict::{Decision, Finding};

codes! {
    /// In order of weight: among equally strict findings, the first is the one to tell.
    Forbidden = "forbidden-command",
    Disallowed = "disallowed-command",
    ChangesGuard = "changes-guard",
    Irreversible = "irreversible",
    Protected = "protected-path",
    Unparsed = "unparsed",
    UnseenCode = "unseen-code",
    Outside = "outside-project",
    UnknownPath = "unknown-path",
    ToolNotAllowed = "tool-not-allowed",
    ReadOnlyPhase = "read-only-phase",
    NotWritable = "not-writable",
    ShellEdit = "shell-edit",
    GitState = "git-state",
    Remote = "remote-change",
    NotListed = "not-listed",
    ScratchCode = "scratch-code",
    Unproven = "unproven",
    Unconfined = "unconfined",
    NoShell = "no-shell",
    BlockedVariable = "blocked-env",
    Secret = "secret",
    CallLimit = "max-iterations",
    EditSize = "max-edit-lines",
    FileLimit = "max-files",
    ContextBudget = "context-budget",
    RepeatedRead = "repeated-read",
    BetweenLegs = "between-legs",
}

/// A finding that is being put together.
pub struct Objection {
    pub code: Code,
    pub finding: Finding,
}

impl Code {
    pub(super) fn deny(self, what: String) -> Objection {
        let code = self.name().to_owned();
        let finding = Finding {
            code,
            decision: Decision::Deny,
            what,
            instead: None,
            remedy: None,
            setting: None,
            span: None,
        };
        Objection { code: self, finding }
    }
}

impl Objection {
    pub fn decided(mut self, decision: Decision) -> Self {
        self.finding.decision = decision;
        self
    }

    pub fn instead(mut self, advice: impl Into<String>) -> Self {
        self.finding.instead = Some(advice.into());
        self
    }

    pub fn remedy(mut self, advice: impl Into<String>) -> Self {
        self.finding.remedy = Some(advice.into());
        self
    }

    pub fn phase_rule(mut self, key: &str, value: impl Into<serde_json::Value>) -> Self {
        self.finding.setting = Some(format!("{key}: {}  # in the phase", value.into()));
        self
    }

    pub fn setting(mut self, key: &str, entry: String) -> Self {
        self.finding.setting = Some(format!("{key}: {}  # in config.yaml", serde_json::json!([entry])));
        self
    }

    pub fn at(mut self, span: Option<Span>) -> Self {
        self.finding.span = span;
        self
    }
}
