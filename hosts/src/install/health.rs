//! Proves that a host is wired, by running the hook as its settings name it on a call that must be denied.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

use super::document::BYTE_ORDER_MARK;
use super::{Content, Fault, HOOK_BINARY, Plan, Site, Wiring, hook_command, on_path, setting};
use crate::hook::Moment;
use crate::{Host, bridge};

/// How a host comes to run the hook.
#[derive(Debug, PartialEq)]
pub enum Wired {
    /// By this line in its settings.
    Directly(String),
    ByPlugin,
}

impl Wired {
    pub fn find(host: &dyn Host, site: &Site) -> Option<Self> {
        let event = event_before_tool(host)?;
        let line = host.wiring(site).iter().find_map(|wiring| wired_line(wiring, event));
        line.map(Self::Directly).or_else(|| host.has_plugin(site).then_some(Self::ByPlugin))
    }
}

#[derive(Debug, PartialEq)]
pub enum Health {
    NotWired,
    /// A real call was denied, and nothing stands in the hook's way.
    Proven,
    Faulty(Vec<Fault>),
}

fn event_before_tool(host: &dyn Host) -> Option<&'static str> {
    host.events().iter().find(|(_, moment)| *moment == Moment::BeforeTool).map(|(event, _)| *event)
}

/// `project` is where the person works, whose settings may undo the user's.
pub fn examine(host: &dyn Host, site: &Site, project: &Path) -> Health {
    let plan = match Plan::install(host, site) {
        Ok(plan) => plan,
        Err(error) => {
            return Health::Faulty(vec![Fault { what: error.to_string(), fix: "mend that file".into() }]);
        }
    };
    let Some(wired) = Wired::find(host, site) else { return Health::NotWired };
    let mut faults = host.faults(site, project);
    match wired {
        Wired::ByPlugin if on_path(HOOK_BINARY).is_none() => faults.push(Fault {
            what: format!("the plugin finds no {HOOK_BINARY} on PATH, so every call is denied"),
            fix: format!("add {} to PATH", site.binaries.display()),
        }),
        Wired::ByPlugin => {
            faults.extend(try_denied_call(host, site, &format!("{HOOK_BINARY} {}", host.name())).err());
        }
        Wired::Directly(line) => {
            faults.extend(try_denied_call(host, site, &line).err());
            if faults.is_empty() {
                faults.extend(plan.changes().map(|change| Fault {
                    what: format!("{} is not as this phasewall would write it", change.file.display()),
                    fix: format!("run `{}`", site.install_command(host)),
                }));
            }
        }
    }
    if faults.is_empty() { Health::Proven } else { Health::Faulty(faults) }
}

/// Claude Code and Codex say nothing of a file that has comments or trailing commas: they skip it.
pub(crate) fn ignored_unless_plain_json(file: &Path, allows_mark: bool) -> Option<Fault> {
    let text = fs::read_to_string(file).ok()?;
    let json = text.strip_prefix(BYTE_ORDER_MARK).filter(|_| allows_mark).unwrap_or(&text);
    let error = serde_json::from_str::<Value>(json).err()?;
    Some(Fault {
        what: format!(
            "{} is not plain JSON, so the host ignores it and runs no hook ({error})",
            file.display()
        ),
        fix: "take its comments, trailing commas and byte-order mark out".into(),
    })
}

/// The line that the host would run before a tool call.
fn wired_line(wiring: &Wiring, event: &str) -> Option<String> {
    match wiring.content {
        Content::Entries(_) => setting(&wiring.file, &["hooks", event])?
            .as_array()?
            .iter()
            .find_map(hook_command)
            .map(Into::into),
        Content::Link(_) => None,
        Content::Whole(_) => {
            let script = fs::read_to_string(&wiring.file).ok()?;
            let setup = script.lines().find_map(|line| line.strip_prefix(bridge::SETUP_LINE))?;
            hook_command(&serde_json::from_str(setup.trim_end_matches(';')).ok()?).map(Into::into)
        }
    }
}

/// Asks to write into phasewall's own state, which needs no run to be refused. Nothing is written.
fn try_denied_call(host: &dyn Host, site: &Site, line: &str) -> Result<(), Fault> {
    let (tool, argument) = host.probe();
    let file = site.state.join("doctor");
    let input = match tool {
        "apply_patch" => format!("*** Begin Patch\n*** Add File: {}\n*** End Patch", file.display()),
        _ => file.to_string_lossy().into_owned(),
    };
    let payload = json!({
        "hook_event_name": event_before_tool(host),
        "cwd": "/",
        "permission_mode": "bypassPermissions",
        "tool_name": tool,
        "tool_input": { argument: input },
    });
    let reinstall = format!("run `{}`", site.install_command(host));
    let output = run(line, &payload).map_err(|error| Fault {
        what: format!("the hook cannot be run: {error}"),
        fix: reinstall.clone(),
    })?;
    let said = String::from_utf8_lossy(&output.stderr);
    let (what, fix) =
        match said.lines().next().and_then(|line| line.split_once("could not judge this call: ")) {
            _ if output.status.success() && String::from_utf8_lossy(&output.stdout).contains("\"deny\"") => {
                return Ok(());
            }
            _ if output.status.success() => ("the hook passed a call that it must deny".into(), reinstall),
            Some((_, cause)) => (
                format!("the hook denies every call: {}", cause.trim_end_matches('.')),
                "mend that cause, then run `phasewall daemon stop`".into(),
            ),
            None => {
                ("the hook's binary has been moved or removed, so every call is denied".into(), reinstall)
            }
        };
    Err(Fault { what, fix })
}

fn run(line: &str, payload: &Value) -> io::Result<Output> {
    let mut hook = Command::new("/bin/sh")
        .args(["-c", line])
        .env_remove(phasewall_protocol::RUN_VARIABLE)
        .env_remove("CLAUDE_PROJECT_DIR")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // A line that finds no binary exits without reading, and its output tells.
    _ = hook.stdin.take().map(|mut stdin| stdin.write_all(payload.to_string().as_bytes()));
    hook.wait_with_output()
}
