//! The bash language.

use crate::{Analysis, Command, Effect, EffectKind, Span, Surroundings};

/// Finds everything that `line` may do. What is not understood comes back as an effect, never an error.
pub fn analyze(line: &str, _surroundings: &dyn Surroundings) -> Analysis {
    let span = Span { start: 0, end: line.len() };
    let kind = EffectKind::Unparsed("no syntax is allowed yet".into());
    let effects = vec![Effect { kind, span, by: String::new(), normal_job: false }];
    Analysis { commands: vec![Command { span, effects, ..Command::default() }] }
}
