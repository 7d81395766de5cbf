//! Reads `~/.claude/projects/*/SESSION.jsonl`.

use std::collections::HashSet;
use std::path::PathBuf;

use phasewall_workflows::call::{Call, Traits};

use super::{Claude, config_folder, notebooks};
use crate::{Fields, Host, Transcript, environment};

#[derive(Default)]
pub struct Reader {
    /// A conversation that was resumed or forked repeats its earlier lines.
    seen: HashSet<String>,
}

impl Transcript for Reader {
    fn calls(&mut self, line: &Fields) -> Vec<Option<Call>> {
        let message = line.get::<Fields>("message").unwrap_or_default();
        let blocks = message.get::<Vec<Fields>>("content").unwrap_or_default();
        let is_new_call = |block: &&Fields| {
            block.text("type").as_deref() == Some("tool_use")
                && block.text("id").is_none_or(|id| self.seen.insert(id))
        };
        let call = |block: &Fields| {
            let cwd = line.get::<PathBuf>("cwd").or_else(|| std::env::current_dir().ok())?;
            Claude.call(&block.text("name")?, &block.get("input")?, &cwd).ok()
        };
        blocks.iter().filter(is_new_call).map(call).collect()
    }

    fn traits(&self, origin: PathBuf) -> Traits {
        let notebooks =
            environment::home().map(|home| notebooks(&config_folder(&home), &origin, &Fields::default()));
        Traits { can_ask: true, notebooks: notebooks.unwrap_or_default(), ..Traits::default() }
    }
}
