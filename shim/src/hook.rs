//! `phasewall-hook HOST`: one hook event on stdin, and the host's own form of answer on stdout.
//!
//! Whatever goes wrong before a tool call ends in exit code 2 with a message, which every host takes as
//! a denial. At other moments that code would swallow a person's prompt or loop a stop, so it is 0.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{self, ExitCode};
use std::time::Duration;
use std::{env, panic};

use phasewall_hosts::hook::{self, Moment, Reply};
use phasewall_hosts::wording::{self, Way};
use phasewall_hosts::{Fields, HOSTS, Host, PayloadError};
use phasewall_parsers::quote;
use phasewall_protocol::{AgentEvent, Client, ClientError, IssueTicket, Judge, Observe, sibling_binary};
use phasewall_sandbox::last_words;
use phasewall_workflows::call::Action;
use phasewall_workflows::verdict::Decision;

const MAX_PAYLOAD_BYTES: u64 = 64 << 20;
/// A line this far past the parser's limit is not worth sending to be logged.
const MAX_SENT_LINE_BYTES: usize = 4 << 20;
const DENIED: u8 = 2;
/// An unoptimised build needs several times as long for the same line.
pub(crate) const PARSER_BUDGET: Duration =
    Duration::from_millis(if cfg!(debug_assertions) { 4000 } else { 800 });
const INTERRUPTION_WAIT: Duration = Duration::from_secs(5);
const REPORT_DEADLINE: Duration = Duration::from_secs(3);
/// For each of reading, parsing and asking, which together stay within [`hook::TIMEOUT`].
pub(crate) const STEP_DEADLINE: Duration = Duration::from_secs(9);
const REPAIR: &str = "To repair, a person can run: phasewall doctor";

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("usage: phasewall-hook HOST, where HOST is one of {}", host_names())]
    Usage,
    #[error("the hook's input is larger than the limit of {} MiB", MAX_PAYLOAD_BYTES >> 20)]
    TooLarge,
    #[error("the hook cannot talk to its host: {0}")]
    Pipe(#[from] io::Error),
    #[error(transparent)]
    Payload(#[from] PayloadError),
    #[error(transparent)]
    Daemon(#[from] ClientError),
}

fn host_names() -> String {
    HOSTS.iter().map(|host| host.name()).collect::<Vec<_>>().join(", ")
}

pub fn main() -> ExitCode {
    // The handler that `last_words` installs turns the abort into the right message and code.
    panic::set_hook(Box::new(|info| {
        _ = writeln!(io::stderr(), "{info}");
        process::abort()
    }));
    deny_if_stuck("the hook crashed, or did not get its input or reach the daemon in time");
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(fault) => {
            _ = io::stderr().write_all(failure(&fault.to_string()).as_bytes());
            ExitCode::from(DENIED)
        }
    }
}

fn failure(cause: &str) -> String {
    format!("Blocked by phasewall, which could not judge this call: {cause}.\n{REPAIR}\n")
}

fn deny_if_stuck(cause: &str) {
    last_words::arm(failure(cause), DENIED.into(), STEP_DEADLINE);
}

fn serve() -> Result<(), Fault> {
    let named = env::args_os().nth(1).and_then(|name| phasewall_hosts::named(name.to_str()?));
    let named = named.ok_or(Fault::Usage)?;
    let mut input = Vec::with_capacity(2 << 10);
    if io::stdin().lock().take(MAX_PAYLOAD_BYTES + 1).read_to_end(&mut input)? as u64 > MAX_PAYLOAD_BYTES {
        return Err(Fault::TooLarge);
    }
    let payload = Fields::parse(&input)?;
    let host = phasewall_hosts::sender(named, &payload);
    let say = |reply| host.answer(&payload, reply).map_or(Ok(()), |json| print(&json));
    match host.moment(&payload)? {
        None => {}
        Some(Moment::BeforeTool) => say(judge(host, &payload)?)?,
        Some(Moment::SettingsChange) => {
            host.objection_to_settings(&payload).map(Reply::Block).map_or(Ok(()), say)?;
        }
        Some(moment) => {
            last_words::arm(format!("phasewall's hook failed. {REPAIR}\n"), 0, STEP_DEADLINE);
            _ = say(pass_on(host, moment, &payload).unwrap_or_else(|fault| warning(moment, &fault)));
        }
    }
    Ok(())
}

/// In one write, because a host may let a call through on half an answer.
fn print(json: &serde_json::Value) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(format!("{json}\n").as_bytes())?;
    stdout.flush()
}

fn judge(host: &dyn Host, payload: &Fields) -> Result<Reply, Fault> {
    let client = Client::from_env()?;
    let knock = client.knock();
    let mut caller = host.caller(payload)?;
    deny_if_stuck("the parser crashed on it or outran its watchdog, so try shorter and simpler commands");
    last_words::limit_cpu(PARSER_BUDGET);
    let call = match host.announced(payload, &caller.cwd) {
        Err(PayloadError::Unclear(why)) => return Ok(Reply::Deny(format!("Blocked by phasewall: {why}."))),
        call => call?,
    };
    if matches!(&call.action, Action::Shell { line, .. } if line.len() > MAX_SENT_LINE_BYTES) {
        return Ok(Reply::Deny("Blocked by phasewall: this line is over the length limit of 1 MiB.".into()));
    }
    deny_if_stuck(&ClientError::TimedOut.to_string());
    let rewritable = host.rewritten_tool() == Some(&call.tool) && matches!(call.action, Action::Shell { .. });
    caller.traits.confinable |= rewritable;
    let way = Way::of(&caller.traits);
    // A wrapper that is the host's own shell may be started where the socket is out of its reach.
    let ticket = (caller.traits.confinable && matches!(call.action, Action::Shell { .. }))
        .then(|| IssueTicket { caller: caller.clone(), call: call.clone(), by_line: !rewritable });
    let ruling = knock.ask(Judge { caller, call, dry_run: false })?;
    let command = || match ticket {
        Some(request) if ruling.wrapped && rewritable => through_wrapper(&client, request),
        Some(request) if ruling.wrapped => Ok(client.ask(request).and(Ok(None))?),
        request => Ok(request.and_then(|request| host.held_to_bash(&request.call))),
    };
    Ok(match ruling.verdict.decision {
        Decision::Deny => Reply::Deny(wording::denial(&ruling, way)),
        Decision::Ask => Reply::Ask { reason: wording::denial(&ruling, way), command: command()? },
        Decision::Pass => Reply::Pass {
            preapproved: ruling.verdict.preapproved,
            for_agent: Some(ruling.verdict.notices.join("\n")).filter(|text| !text.is_empty()),
            command: command()?,
        },
    })
}

/// The wrapper takes the line from the ticket. The copy after the `exec` never runs: it is there so that
/// the host's own rules, and the person at its prompt, still see the real command.
fn through_wrapper(client: &Client, request: IssueTicket) -> Result<Option<String>, Fault> {
    let Action::Shell { line, .. } = request.call.action.clone() else { return Ok(None) };
    let wrapper = sibling_binary("phasewall-sh")?;
    // Codex applies its rules only to a script without backslashes between its words.
    let word = |path: &Path| quote(&path.to_string_lossy()).replace(r"'\''", r#"'"'"'"#);
    Ok(client
        .ask(request)?
        .map(|ticket| format!("exec {} --ticket {}\n{line}", word(&wrapper), word(&ticket))))
}

fn pass_on(host: &dyn Host, moment: Moment, payload: &Fields) -> Result<Reply, Fault> {
    let Some(event) = hook::report(moment, payload) else { return Ok(Reply::NOTHING) };
    let stopping = event == AgentEvent::Stopping;
    let caller = host.caller(payload)?;
    if let AgentEvent::Prompt { text, automatic: false } = &event
        && let Some(answer) = crate::typed::carry_out(text, &caller.cwd)
    {
        return Ok(Reply::Block(answer));
    }
    let way = Way::of(&caller.traits);
    let client = Client::from_env()?.with_deadline(REPORT_DEADLINE);
    let proof = matches!(event, AgentEvent::Prompt { .. }).then(|| client.proof().ok()).flatten();
    let guidance = client.ask(Observe { caller, event, proof })?;
    if guidance.end_turn {
        if host.launcher().is_some_and(|launcher| !launcher.ends_turn_when_told()) {
            // Returning would let the host ask the old model once more before it is interrupted.
            std::thread::sleep(INTERRUPTION_WAIT);
        }
        return Ok(Reply::EndTurn);
    }
    let for_agent = wording::guidance(&guidance, way);
    Ok(match for_agent {
        Some(text) if stopping && guidance.urge => Reply::Block(format!("{}\n{text}", wording::SENT_BACK)),
        _ => Reply::Tell { for_agent: for_agent.filter(|_| !stopping), for_person: guidance.for_person },
    })
}

/// The person hears of a fault when they speak, and not after each of the agent's calls.
fn warning(moment: Moment, fault: &Fault) -> Reply {
    let text = format!("phasewall is not working, and will deny every tool call: {fault}. {REPAIR}");
    Reply::Tell {
        for_agent: None,
        for_person: matches!(moment, Moment::Start | Moment::Prompt).then_some(text),
    }
}
