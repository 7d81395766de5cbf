//! Pi under the executor.

use std::io;
use std::process::Command;

use phasewall_workflows::policy::Capability;
use serde_json::Value;

use super::Pi;
use crate::install::Site;
use crate::launch::{Figures, Launch, Launcher, Reader, Sign, said, text};

const TOOLS: [(&str, Capability); 7] = [
    ("bash", Capability::Shell),
    ("read", Capability::Read),
    ("grep", Capability::Search),
    ("find", Capability::List),
    ("ls", Capability::List),
    ("edit", Capability::Edit),
    ("write", Capability::Edit),
];

const ANSWER: Figures = Figures {
    input: &["/input", "/cacheRead", "/cacheWrite"],
    cached: "/cacheRead",
    output: &["/output"],
    cost: Some("/cost/total"),
};

impl Launcher for Pi {
    fn switches_provider(&self) -> bool {
        true
    }

    fn prepare(&self, command: &mut Command, launch: &Launch) -> io::Result<()> {
        command.args(["--print", "--mode", "json", "--tools", &launch.tools_among(&TOOLS, true).join(",")]);
        if let Some(script) = launch.script(self)? {
            command.arg("--extension").arg(script);
        }
        launch.pass(command, ["--session", "--model", "--thinking"]);
        Ok(())
    }

    fn reader(&self, _: &Site) -> Box<dyn Reader> {
        Box::new(Self)
    }
}

impl Reader for Pi {
    fn read(&mut self, line: &Value) -> Vec<Sign> {
        match line.get("type").and_then(Value::as_str) {
            Some("session") => text(line, "/id").map(Sign::Session).into_iter().collect(),
            Some("message_end") if text(line, "/message/role").as_deref() == Some("assistant") => {
                let tokens = line.pointer("/message/usage").map(|usage| ANSWER.tokens(usage));
                let answer =
                    tokens.map(|tokens| Sign::Answer { model: text(line, "/message/model"), tokens });
                said(line).chain(answer).chain(text(line, "/message/errorMessage").map(Sign::Error)).collect()
            }
            _ => Vec::new(),
        }
    }
}
