//! One call through each interface.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::Options;
use crate::race::{Race, time};
use crate::rig::Rig;

pub const READ_LINE: &str = "grep -rn 'fn main' src --include='*.rs' 2>/dev/null | sort | head -20";
const WRITE_LINE: &str = "echo 'fn main() {}' > src/main.rs";

/// Each round judges another command, so none is warm.
pub fn real_commands(options: &Options) -> anyhow::Result<()> {
    let rig = Rig::in_phase(options, "planning", &[])?;
    let line_of = |text: &str| {
        let line = serde_json::from_str::<Value>(text).ok()?.get("command")?.as_str()?.to_owned();
        Some(line.replace("/home/dev", &rig.home.to_string_lossy()))
    };
    let mut lines: Vec<_> = fs::read_to_string(&options.commands)?.lines().filter_map(line_of).collect();
    lines.sort_by_key(String::len);

    let mut race = Race::new(&rig);
    for (from, to) in [(0, 90), (0, 50), (50, 90), (90, 100)] {
        let part = lines.get(lines.len() * from / 100..lines.len() * to / 100).unwrap_or_default();
        let sample = part.iter().step_by(part.len().div_ceil(options.rounds).max(1));
        let inputs = sample.map(|line| rig.shell_call(line)).collect::<Result<Vec<_>, _>>()?;
        let lengths = format!("percentiles {from} to {to} of length");
        race.process(&format!("phasewall, {lengths}"), rig.hook("claude"), inputs.clone());
        for peer in options.peer.iter().filter(|_| (from, to) == (0, 90)) {
            let (name, line) = peer.split_once('=').context("a peer is NAME=COMMAND LINE")?;
            let words = phasewall_parsers::split_words(line).unwrap_or_default();
            let (program, arguments) = words.split_first().context("a peer needs a command")?;
            let (mut command, inputs) = (rig.command(program, arguments), inputs.clone());
            // A peer may deny through its exit code.
            race.case(&format!("{name}, {lengths}"), move |round| {
                command.stdin(fs::File::open(inputs.get(round % inputs.len()).context("no commands")?)?);
                let began = Instant::now();
                command.stdout(Stdio::null()).stderr(Stdio::null()).status()?;
                Ok(began.elapsed())
            });
        }
    }
    race.run(options.rounds)?;
    println!("\nThe daemon then holds {:.1} MB.", rig.daemon_megabytes()?);
    Ok(())
}

pub fn hosts(options: &Options) -> anyhow::Result<()> {
    let (planning, editing) =
        (Rig::in_phase(options, "planning", &[])?, Rig::in_phase(options, "editing", &[])?);
    let file = editing.project.join("src/main.rs");
    let write = |key: &str| json!({ key: file, "content": "fn main() {}\n" });
    let patch =
        json!({ "command": "*** Begin Patch\n*** Add File: src/lib.rs\n+fn a() {}\n*** End Patch\n" });
    let hosts = [
        ("claude", "PreToolUse", "Bash", "Write", write("file_path")),
        ("codex", "PreToolUse", "Bash", "apply_patch", patch),
        ("opencode", "PreToolUse", "bash", "write", write("filePath")),
        ("pi", "PreToolUse", "bash", "write", write("path")),
        ("gemini", "BeforeTool", "run_shell_command", "write_file", write("file_path")),
        ("cursor", "preToolUse", "Shell", "Write", write("file_path")),
    ];
    let mut race = Race::new(&planning);
    for (host, event, shell, editor, edit) in hosts {
        let calls = [
            ("pass", &planning, shell, json!({ "command": READ_LINE })),
            ("deny", &planning, shell, json!({ "command": WRITE_LINE })),
            ("edit", &editing, editor, edit),
        ];
        for (what, rig, tool, input) in calls {
            let payload = rig.payload(event, json!({ "tool_name": tool, "tool_input": input }))?;
            race.hook(&format!("{host}, {what}"), rig.hook(host), payload, what == "deny")?;
        }
    }
    let done = json!({ "tool_name": "Bash", "tool_input": { "command": "ls" }, "tool_response": { "stdout": "src" } });
    let events =
        [("PostToolUse", done), ("UserPromptSubmit", json!({ "prompt": "go" })), ("Stop", json!({}))];
    for (event, fields) in events {
        race.hook(
            &format!("claude, {event}"),
            planning.hook("claude"),
            planning.payload(event, fields)?,
            false,
        )?;
    }
    race.run(options.rounds / 2)
}

pub fn large_inputs(options: &Options) -> anyhow::Result<()> {
    let rig = Rig::in_phase(options, "editing", &[])?;
    let text = |bytes: usize| "let total = items.iter().sum(); // it's $HOME > 1\n".repeat(bytes / 50);
    let mut race = Race::new(&rig);
    for kilobytes in [10, 100, 900] {
        let line = format!("cat <<'EOF' | wc -l\n{}EOF", text(kilobytes * 1000));
        race.hook(
            &format!("a heredoc of {kilobytes} KB"),
            rig.hook("claude"),
            rig.shell_call(&line)?,
            false,
        )?;
    }
    for megabytes in [1, 10] {
        let input =
            json!({ "file_path": rig.project.join("big.txt"), "content": text(megabytes * 1_000_000) });
        race.hook(
            &format!("a Write of {megabytes} MB"),
            rig.hook("claude"),
            rig.call("Write", input)?,
            false,
        )?;
    }
    race.run(options.rounds / 20)
}

pub fn command_line(options: &Options) -> anyhow::Result<()> {
    let (rig, other) = (Rig::in_phase(options, "planning", &[])?, Rig::new(options)?);
    let commands: [(&Rig, &[&str]); 16] = [
        (&rig, &["status"]),
        (&rig, &["transition", "AGAIN"]),
        (&rig, &["force", "planning"]),
        (&rig, &["check", "ls"]),
        (&rig, &["log"]),
        (&rig, &["log", "--verify"]),
        (&rig, &["replay"]),
        (&rig, &["report", "--output", "/dev/null"]),
        (&rig, &["list"]),
        (&rig, &["validate", "../bench.yaml"]),
        (&rig, &["graph", "bugfix"]),
        (&rig, &["schema"]),
        (&rig, &["daemon", "status"]),
        (&other, &["start", "review"]),
        (&other, &["install", "claude"]),
        (&other, &["doctor"]),
    ];
    let third = &Rig::new(options)?;
    other.run("phasewall", &["install"]).or_else(|_| other.run("phasewall", &["install", "claude"]))?;
    let mut race = Race::new(&rig);
    for (rig, arguments) in commands {
        race.process(&format!("`{}`", arguments.join(" ")), rig.command("phasewall", arguments), Vec::new());
    }
    // Each of these needs a step before it, which is not timed.
    let start = "phasewall start review";
    let prepared: [(String, &[&str]); 6] = [
        (start.into(), &["stop"]),
        (start.into(), &["pause"]),
        (format!("{start} && phasewall pause"), &["resume"]),
        (format!("{start} && ! phasewall-sh -c 'touch file'"), &["approve"]),
        ("mkdir -p .phasewall && echo 'auto_approve: true' >.phasewall/config.yaml".into(), &["trust"]),
        ("phasewall install claude".into(), &["uninstall", "claude"]),
    ];
    for (before, arguments) in prepared {
        race.case(&format!("`{}`", arguments.join(" ")), move |_| {
            third.run("sh", &["-c", &before])?;
            time(&mut third.command("phasewall", arguments), None)
        });
    }
    race.run(options.rounds / 20)
}

/// The server stays up, so these are round trips and not processes.
pub fn mcp(options: &Options) -> anyhow::Result<()> {
    let rig = Rig::in_phase(options, "planning", &[])?;
    let mut race = Race::new(&rig);
    let mut servers = Vec::new();
    let calls = [
        ("get_state", json!({})),
        ("transition", json!({ "event": "AGAIN" })),
        ("search_docs", json!({ "query": "gate" })),
    ];
    for (tool, arguments) in calls {
        let mut server =
            rig.command("phasewall", &["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut input, output) =
            server.stdin.take().zip(server.stdout.take()).context("the server has no pipes")?;
        servers.push(server);
        let mut replies = BufReader::new(output)
            .lines()
            .filter(|line| line.as_ref().map_or(true, |line| line.contains("\"id\":")));
        let client = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "bench", "version": "1" } });
        writeln!(
            input,
            "{}",
            json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": client })
        )?;
        replies.next().context("the server has ended")??;
        writeln!(input, "{}", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))?;
        race.case(&format!("`{tool}`"), move |round| {
            let params = json!({ "name": tool, "arguments": arguments });
            let request = format!(
                "{}\n",
                json!({ "jsonrpc": "2.0", "id": round + 1, "method": "tools/call", "params": params })
            );
            let began = Instant::now();
            input.write_all(request.as_bytes())?;
            let reply = replies.next().context("the server has ended")??;
            let took = began.elapsed();
            ensure!(reply.contains("\"result\"") && !reply.contains("\"isError\":true"), "{reply}");
            Ok(took)
        });
    }
    race.run(options.rounds / 5)?;
    servers.iter_mut().try_for_each(|server| server.wait().map(drop))?;
    Ok(())
}
