use serde_json::{Value, json};

use super::{GATED, assert_stays_text};
use crate::clients::{Client, Step};
use crate::world::World;

fn replay(world: &World, arguments: &[&str]) -> Value {
    world.phasewall(&[&["replay", "--json"], arguments].concat()).ok().json()
}

fn counts(replayed: &Value) -> [u64; 3] {
    ["pass", "deny", "unreadable"].map(|name| replayed[name].as_u64().unwrap())
}

#[test]
fn a_run_is_judged_again_and_the_suggested_line_allows_its_most_frequent_denial() {
    let world = World::new();
    world.start(GATED, &["--observe"]);
    for line in ["echo x > a", "inspect-it --all", "inspect-it --all", "echo fine"] {
        assert_eq!(world.judge_line(line), "pass");
    }
    world.pass_the_gate();
    world.judge_write("a");
    let entries = world.logged(&[]).len();
    world.phasewall(&["log"]).ok().says("would deny");

    let same = replay(&world, &[]);
    assert_eq!(counts(&same), [2, 3, 0]);
    assert_eq!([&same["newly_stopped"], &same["newly_passed"], &same["denials"][0]["count"]], [0, 0, 2]);
    let line = same["denials"][0]["setting"].as_str().unwrap();
    world.phasewall(&["replay"]).ok().says("2× deny in 'plan'").says(line);

    world.write("looser.yaml", line);
    assert_eq!(replay(&world, &["1", "--settings", "looser.yaml"])["newly_passed"], 2);
    world.write("stricter.yaml", &GATED.replace("Read, Write, Bash", "Read"));
    assert_eq!(replay(&world, &["--workflow", "stricter.yaml"])["newly_stopped"], 1);
    world.phasewall(&["replay", "--settings", "missing.yaml"]).exits(2).says("missing.yaml");
    assert_eq!(world.logged(&[]).len(), entries);
}

#[test]
fn transcripts_are_read_past_their_broken_lines_and_nothing_in_them_is_run() {
    let world = World::new();
    let claude = |id: &str, name: &str, input: Value| {
        let call = json!({ "type": "tool_use", "id": id, "name": name, "input": input });
        json!({ "type": "assistant", "cwd": world.project, "message": { "content": [call] } }).to_string()
    };
    let write = claude("2", "Write", json!({ "file_path": "made", "content": "x" }));
    let lines = [
        claude("1", "Bash", json!({ "command": "echo fine" })),
        write.clone(),
        write,
        "{\"cut off".to_owned(),
        claude("3", "Bash", json!({ "command": "TOKEN=hush-1 echo '\x1b[2J' > made" })),
        claude("4", "Bash", json!({})),
    ];
    world.write("claude.jsonl", &lines.join("\r\n"));
    let replayed = replay(&world, &["claude.jsonl", "--workflow", "bugfix"]);
    assert_eq!(counts(&replayed), [1, 2, 1]);
    let shown = world.phasewall(&["replay", "claude.jsonl", "--workflow", "bugfix"]).ok();
    let shown = shown.says("moves on to 'implementing'").says("shell_edits: true").stdout;
    assert_stays_text(&shown);
    assert!(!shown.contains("hush-1") && !world.project.join("made").exists());
    assert_eq!(counts(&replay(&world, &["claude.jsonl"])), [3, 0, 1]);

    let item = |payload: Value| json!({ "type": "response_item", "payload": payload }).to_string();
    let function = |name, input: Value| {
        item(json!({ "type": "function_call", "name": name, "arguments": input.to_string() }))
    };
    let patch = "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch\n";
    let lines = [
        json!({ "type": "session_meta", "payload": { "cwd": world.project } }).to_string(),
        function("exec_command", json!({ "cmd": "echo fine" })),
        function("shell", json!({ "command": ["echo", "a > b"] })),
        function("shell_command", json!({ "command": "echo a > b" })),
        item(json!({ "type": "custom_tool_call", "name": "apply_patch", "input": patch })),
    ];
    world.write("codex.jsonl", &lines.join("\n"));
    assert_eq!(
        counts(&replay(&world, &["codex.jsonl", "--workflow", "bugfix", "--phase", "planning"])),
        [2, 2, 0]
    );
    world.phasewall(&["replay", "notes.txt"]).exits(2).says("holds no tool call");
}

fn replays_a_real_transcript(client: Client, folder: &str) {
    let world = World::new();
    client.run(&world, &[Step::shell("echo fine"), Step::write("a.txt", "x\n")], &[]);
    let file = world.sh(&format!("find ~/{folder} -name '*.jsonl'")).ok().stdout;
    let replayed = replay(&world, &[file.trim_end(), "--workflow", "bugfix"]);
    assert_eq!(counts(&replayed), [1, 1, 0]);
    assert_eq!(replayed["denials"][0]["passes_in"], "implementing");
}

#[test]
#[ignore = "needs the claude client"]
fn a_real_claude_transcript_is_replayed() {
    replays_a_real_transcript(Client::Claude, ".claude/projects");
}

#[test]
#[ignore = "needs the codex client"]
fn a_real_codex_transcript_is_replayed() {
    replays_a_real_transcript(Client::Codex, ".codex/sessions");
}
