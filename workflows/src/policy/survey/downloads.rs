//! Code that a line downloads and then runs, so that nobody has seen it.

use std::collections::BTreeSet;
use std::path::Path;

use phasewall_parsers::{Analysis, EffectKind, Target, Word};

use super::Survey;
use super::transfers;
use crate::policy::deed::{Cause, Row};
use crate::policy::paths::pattern;

const DOWNLOADERS: [&str; 2] = ["curl", "wget"];
/// What these load is code. Any other program may be given a download as data.
const INTERPRETERS: [&str; 11] =
    ["sh", "bash", "dash", "zsh", "source", ".", "python*", "node", "perl", "ruby", "php"];

impl<'a> Survey<'a> {
    pub(super) fn find_downloaded_code(&mut self, analysis: &'a Analysis) {
        let mut downloads = BTreeSet::new();
        for step in transfers::steps(analysis) {
            let program = step.command.words.first().and_then(Word::text).unwrap_or_default();
            match &step.effect.kind {
                EffectKind::Create(Target::Path(path)) | EffectKind::Edit(Target::Path(path))
                    if DOWNLOADERS.contains(&program) && path != "/dev/null" =>
                {
                    downloads.insert(Path::new(path));
                }
                EffectKind::Load(Target::Path(path)) if downloads.contains(Path::new(path)) => {
                    let is_the_program = Path::new(program).file_name() == Path::new(path).file_name();
                    if is_the_program || INTERPRETERS.iter().any(|name| pattern::matches(name, program)) {
                        self.add(Row::UnseenCode, Cause::effect(step.effect, step.index));
                    }
                }
                _ => {}
            }
        }
    }
}
