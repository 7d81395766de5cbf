//! Cursor's command-line agent under the executor, written from its documentation.

use std::process::Command;
use std::{fs, io};

use serde_json::{Value, json};

use super::Cursor;
use crate::install::{Content, Installer, Site};
use crate::launch::{self, Figures, Launch, Launcher, Reader, Sign, kind, said, text};

const TURN: Figures = Figures {
    input: &["/inputTokens", "/cacheReadTokens", "/cacheWriteTokens"],
    cached: "/cacheReadTokens",
    output: &["/outputTokens"],
    cost: None,
};

impl Launcher for Cursor {
    fn reports_after_tools(&self) -> bool {
        true
    }

    fn ends_turn_when_told(&self) -> bool {
        false
    }

    /// It has no flag for effort or for the tools on offer. `--force` would bypass its permissions.
    fn prepare(&self, command: &mut Command, launch: &Launch) -> io::Result<()> {
        command.args(["--print", "--output-format", "stream-json", "--trust"]);
        if !launch.is_installed(self) {
            let hooks = launch::settings_of(self.wiring(launch.site).into_iter().flat_map(|wiring| {
                match wiring.content {
                    Content::Entries(entries) => entries,
                    Content::Whole(_) | Content::Link(_) => Vec::new(),
                }
            }));
            let manifest = json!({ "name": "phasewall" });
            for (folder, name, content) in
                [(".cursor-plugin", "plugin.json", manifest), ("hooks", "hooks.json", hooks)]
            {
                fs::create_dir_all(launch.folder.join(folder))?;
                fs::write(launch.folder.join(folder).join(name), content.to_string())?;
            }
            command.arg("--plugin-dir").arg(launch.folder);
        }
        launch.pass(command, ["--resume", "--model", ""]);
        Ok(())
    }

    fn reader(&self, _: &Site) -> Box<dyn Reader> {
        Box::new(Self)
    }
}

impl Reader for Cursor {
    fn read(&mut self, line: &Value) -> Vec<Sign> {
        let sign = match (kind(line, "/type"), kind(line, "/subtype")) {
            ("system", "init") => text(line, "/session_id").map(Sign::Session),
            ("assistant", _) => said(line).next(),
            ("result", _) => {
                line.get("usage").map(|usage| Sign::Answer { model: None, tokens: TURN.tokens(usage) })
            }
            _ => None,
        };
        sign.into_iter().collect()
    }
}
