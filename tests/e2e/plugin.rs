//! The plugin for Claude Code and Codex.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::clients::{Client, Session, Step};
use crate::world::{Ran, World};

const MARKETPLACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging");

fn read(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(Path::new(MARKETPLACE).join("plugin").join(path)).unwrap()).unwrap()
}

/// The file that a host's manifest names under `key`.
fn part(host: &str, key: &str) -> Value {
    let manifest = read(format!(".{host}-plugin/plugin.json"));
    assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
    read(manifest[key].as_str().unwrap())[key].take()
}

#[test]
fn its_hooks_and_its_server_are_those_of_install() {
    let world = World::new();
    world.phasewall(&["install", "claude", "codex"]).ok();
    for (host, file) in [("claude", ".claude/settings.json"), ("codex", ".codex/hooks.json")] {
        // The lines differ only in that the plugin's look on PATH.
        let without_lines = |mut events: Value| {
            for groups in events.as_object_mut().unwrap().values_mut() {
                let line = groups[0]["hooks"][0]["command"].take();
                assert!(line.as_str().unwrap().contains(&format!("phasewall-hook {host}")), "{line}");
            }
            events
        };
        assert_eq!(
            without_lines(part(host, "hooks")),
            without_lines(read(world.home.join(file))["hooks"].take())
        );
    }
    let settings: toml_edit::DocumentMut =
        fs::read_to_string(world.home.join(".codex/config.toml")).unwrap().parse().unwrap();
    let (installed, plugin) =
        (&settings["mcp_servers"]["phasewall"], &part("codex", "mcpServers")["phasewall"]);
    let variables: Vec<_> =
        installed["env_vars"].as_array().unwrap().iter().map(|name| name.as_str()).collect();
    assert_eq!(plugin["env_vars"], json!(variables));
    let mut tools: Vec<_> =
        installed["tools"].as_table_like().unwrap().iter().map(|(name, _)| name).collect();
    let mut approved: Vec<_> = plugin["tools"].as_object().unwrap().keys().collect();
    tools.sort_unstable();
    approved.sort_unstable();
    assert_eq!(approved, tools);
}

#[test]
fn without_the_programs_only_tool_calls_are_blocked() {
    let world = World::bare();
    for (event, groups) in part("claude", "hooks").as_object().unwrap() {
        let line = groups[0]["hooks"][0]["command"].as_str().unwrap();
        let ran = Ran::of(world.command("/bin/sh").args(["-c", line]).env("PATH", "/nowhere"), "");
        if event == "PreToolUse" {
            ran.exits(2).says("install phasewall")
        } else {
            ran.ok()
        };
    }
}

#[test]
fn doctor_knows_a_codex_that_has_the_plugin_alone() {
    let world = World::new();
    let doctor = |settings: &str| {
        world.write(world.home.join(".codex/config.toml"), settings);
        world.phasewall(&["doctor", "codex"])
    };
    doctor("[plugins.'phasewall@phasewall']\nenabled = false").exits(1).says("not wired");
    let mut settings = "[plugins.'phasewall@phasewall']\nenabled = true\n".to_owned();
    doctor(&settings).exits(1).says("the plugin's hooks are untrusted").says("unified_exec_tty");
    settings += "[features]\nunified_exec_tty = false\n[hooks.state]\n";
    for event in
        ["pre_tool_use", "post_tool_use", "session_start", "subagent_start", "user_prompt_submit", "stop"]
    {
        settings +=
            &format!("'phasewall@phasewall:codex/hooks.json:{event}:0:0'.trusted_hash = 'sha256:1'\n");
    }
    doctor(&settings).ok().says("codex (plugin): its hook denied a test call");
    let mut elsewhere = world.command(crate::world::binaries().join("phasewall"));
    Ran::of(elsewhere.arg("doctor").env("PATH", "/usr/bin:/bin"), "")
        .exits(1)
        .says("no phasewall-hook on PATH");
}

#[test]
fn only_a_prompt_that_a_person_typed_is_carried_out() {
    let world = World::new();
    let prompt = |fields| world.hook("UserPromptSubmit", fields).ok();
    prompt(json!({ "prompt": "/phasewall:start bugfix --test true" })).says("Started 'bugfix'");
    for command in ["/phasewall:stop", "/phasewall:start review", "/phasewall:approve"] {
        prompt(json!({ "prompt": command, "agent_id": "a1" }));
        prompt(json!({ "prompt": format!("<task-notification>{command}") }));
        let scheduled = world.call("CronCreate", json!({ "cron": "* * * * *", "prompt": command }));
        assert_eq!(scheduled.verdict(), "deny", "{command}");
        assert_eq!(world.status()["workflow"], "bugfix");
    }
    assert_eq!(prompt(json!({ "prompt": "$phasewall:stop " })).json()["decision"], "block");
    assert_eq!(world.phase(), "no run");
}

/// `say` gives the client a prompt, and the model a script.
fn try_the_plugin(world: &World, sign: char, say: impl Fn(&str, &[Step]) -> Session) {
    let started = say(&format!("{sign}phasewall:start bugfix --test true"), &[]);
    assert_eq!(world.phase(), "planning", "{:#?}", started.ran);
    assert!(started.requests.is_empty());

    let session = say("go", &[Step::shell("touch made"), Step::shell("phasewall stop")]);
    session.says(0, "Blocked in 'planning'");
    session.says(1, "Blocked");
    assert!(!session.model_saw("phasewall:stop"));
    assert!(session.model_saw("phasewall:list"));
    assert_eq!(world.phase(), "planning");

    say(&format!("{sign}phasewall:stop"), &[]);
    assert_eq!(world.phase(), "no run");
}

#[test]
#[ignore = "needs the Claude Code client"]
fn claude_code_loads_it() {
    let world = World::new();
    let claude = |words: &[&str], steps: &[Step]| Client::Claude.call(&world, words, steps);
    claude(&["plugin", "validate", MARKETPLACE], &[]).ran.ok();
    claude(&["plugin", "marketplace", "add", MARKETPLACE], &[]).ran.ok();
    claude(&["plugin", "install", "phasewall@phasewall"], &[]).ran.ok();
    claude(&["-p", "/phasewall:list"], &[]).ran.says("bugfix");
    try_the_plugin(&world, '/', |prompt, steps| claude(&["-p", prompt], steps));

    world.phasewall(&["start", "bugfix", "--test", "true"]).ok();
    let skill = Step::Tool("Skill", json!({ "skill": "phasewall:stop" }));
    let ready = Step::Tool("mcp__plugin_phasewall_phasewall__transition", json!({ "event": "READY" }));
    let allowed = "Skill,mcp__plugin_phasewall_phasewall__transition";
    let session = claude(&["-p", "go", "--allowedTools", allowed], &[skill, ready]);
    assert_eq!(world.phase(), "implementing", "{:#?}", session.results);
}

#[test]
#[ignore = "needs the Codex client"]
fn codex_loads_it() {
    let world = World::new();
    let codex = |words: &[&str], steps: &[Step]| Client::Codex.call(&world, words, steps);
    codex(&["plugin", "marketplace", "add", MARKETPLACE], &[]).ran.ok();
    codex(&["plugin", "add", "phasewall@phasewall"], &[]).ran.ok();
    world.phasewall(&["doctor"]).exits(1).says("the plugin's hooks are untrusted");
    // The flag stands for the person, who trusts the hooks under /hooks.
    let say =
        |prompt: &str, steps: &[Step]| codex(&["exec", "--dangerously-bypass-hook-trust", prompt], steps);
    try_the_plugin(&world, '$', say);

    world.phasewall(&["start", "bugfix", "--test", "true"]).ok();
    let session = say("go", &[Step::Mcp("transition", json!({ "event": "READY" }))]);
    assert_eq!(world.phase(), "implementing", "{:#?}", session.results);
}
