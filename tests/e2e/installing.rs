//! `install`, `uninstall` and `doctor`, on settings as people really keep them.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::world::{Ran, World, binaries};

const HOSTS: [&str; 6] = ["claude", "codex", "opencode", "pi", "gemini", "cursor"];

/// Every file and folder below `folder`, with each file's bytes.
fn tree(folder: &Path) -> BTreeMap<PathBuf, Option<String>> {
    let below = |path: PathBuf| match path.is_dir() {
        true => tree(&path).into_iter().chain([(path, None)]).collect(),
        false if path.is_symlink() => vec![(path, None)],
        false => vec![(path.clone(), Some(String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()))],
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| below(entry.unwrap().path())).collect()
}

fn read_json(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

fn for_all(world: &World, command: &str, flags: &[&str]) -> Ran {
    world.phasewall(&[&[command], &HOSTS[..], flags].concat()).ok()
}

#[test]
fn install_is_idempotent_and_uninstall_leaves_no_trace() {
    for flags in [&[][..], &["--project"]] {
        let world = World::bare();
        let before = tree(&world.home);
        for_all(&world, "install", &[flags, &["--dry-run"]].concat())
            .says("would create")
            .says("phasewall-hook");
        assert_eq!(tree(&world.home), before);
        for_all(&world, "install", flags).says("trusted");
        let wired = tree(&world.home);
        assert_eq!(for_all(&world, "install", flags).stdout.matches("already wired").count(), HOSTS.len());
        for_all(&world, "uninstall", &[flags, &["--dry-run"]].concat());
        assert_eq!(tree(&world.home), wired);
        for_all(&world, "uninstall", flags);
        assert_eq!(tree(&world.home), before);
    }
}

#[test]
fn settings_come_back_byte_for_byte() {
    let theirs = r#"{"matcher":"Bash","hooks":[{"type":"command","command":"their-hook"}]}"#;
    let json = [
        String::new(),
        "{}".into(),
        "{ \"hooks\": {}, \"permissions\": { \"allow\": [\"Bash(phasewall status:*)\"] } }\n".into(),
        format!("{{\"z\":1.50,\"hooks\":{{\"PreToolUse\":[{theirs}]}},\"a\":\"\\u00e9\"}}"),
        format!("\u{feff}// mine\r\n{{\r\n\t\"hooks\": {{ \"PreToolUse\": [{theirs},], }}, // why\r\n}}\r\n"),
    ];
    let toml = [
        "",
        "# mine\nmodel = 'x' # why",
        "features = { unified_exec_tty = true }\nmcp_servers.other.command = 'x'\n",
        "[features] # mine\r\nunified_exec_tty = false\r\n\r\n[hooks.state]\r\n",
        "\u{feff}[mcp_servers.other]\ncommand = 'x'\n# the end\n",
    ];
    for (json, toml) in json.iter().zip(toml) {
        let world = World::bare();
        let files =
            [".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json", ".cursor/hooks.json"];
        files.iter().for_each(|file| drop(world.write(world.home.join(file), json)));
        world.write(world.home.join(".codex/config.toml"), toml);
        let before = tree(&world.home);
        for_all(&world, "install", &[]);
        let wired = fs::read_to_string(world.home.join(files[0])).unwrap();
        assert!(["// mine", "// why", theirs].iter().all(|kept| wired.contains(kept) == json.contains(kept)));
        assert_eq!(for_all(&world, "install", &[]).stdout.matches("already wired").count(), HOSTS.len());
        for_all(&world, "uninstall", &[]);
        assert_eq!(tree(&world.home), before);
    }
}

#[test]
fn uninstall_keeps_what_was_added_since() {
    let world = World::bare();
    let file = world.write(world.home.join(".claude/settings.json"), r#"{"model": "a"}"#);
    world.phasewall(&["install", "claude"]).ok();
    let mut settings = read_json(&file);
    let theirs = json!({ "type": "command", "command": "notify 'phasewall-hook ran'" });
    settings["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(theirs.clone());
    settings["permissions"]["allow"].as_array_mut().unwrap().push(json!("Read"));
    world.write(&file, &settings.to_string());
    world.phasewall(&["uninstall"]).ok();
    let left = json!({ "model": "a", "hooks": { "Stop": [{ "hooks": [theirs] }] }, "permissions": { "allow": ["Read"] } });
    assert_eq!(read_json(&file), left);
}

#[test]
fn codex_still_trusts_the_hooks_that_move_up_when_ours_go() {
    let world = World::bare();
    world.phasewall(&["install", "codex"]).ok();
    let (hooks, config) = (world.home.join(".codex/hooks.json"), world.home.join(".codex/config.toml"));
    let mut all = read_json(&hooks);
    all["hooks"]["Stop"].as_array_mut().unwrap().push(json!({ "hooks": [{ "command": "theirs" }] }));
    world.write(&hooks, &all.to_string());
    let trust =
        |group| format!("[hooks.state.\"{}:stop:{group}:0\"]\ntrusted_hash = \"theirs\"\n", hooks.display());
    world.write(&config, &(fs::read_to_string(&config).unwrap() + &trust(1)));
    world.phasewall(&["uninstall", "codex"]).ok();
    assert_eq!(fs::read_to_string(&config).unwrap().trim(), trust(0).trim());
}

#[test]
fn a_symlink_and_a_mode_are_kept() {
    let world = World::bare();
    let real = world.write(world.home.join("dotfiles/claude.json"), "{}\n");
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(world.home.join(".claude")).unwrap();
    let link = world.home.join(".claude/settings.json");
    symlink("../dotfiles/claude.json", &link).unwrap();
    world.phasewall(&["install", "claude"]).ok();
    assert_eq!(read_json(&real)["hooks"]["PreToolUse"][0]["hooks"][0]["onFailure"], "block");
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_file_that_cannot_be_parsed_stops_all_changes() {
    for (file, text) in [
        (".claude.json", "{ \"a\": "),
        (".claude/settings.json", "[]"),
        (".claude/settings.json", r#"{"hooks": "none"}"#),
        (".claude/settings.json", r#"{"hooks": {}, "hooks": {}}"#),
        (".codex/config.toml", "model = "),
        (".pi/agent/extensions/phasewall.js", "// somebody else's"),
    ] {
        let world = World::bare();
        world.write(world.home.join(file), text);
        let before = tree(&world.home);
        world.phasewall(&["install", "claude", "codex", "pi"]).exits(2).says(file);
        assert_eq!(tree(&world.home), before);
    }
}

#[test]
fn with_no_host_named_those_present_are_wired() {
    let mut world = World::bare();
    world.env.insert("PATH".into(), binaries().display().to_string());
    world.phasewall(&["install"]).exits(1).says("No agent host");
    fs::create_dir(world.home.join(".gemini")).unwrap();
    world.phasewall(&["install"]).ok().says("gemini: created");
    assert!(!world.home.join(".claude").exists());
    world.env.insert("GEMINI_CLI".into(), "1".into());
    world.phasewall(&["uninstall"]).exits(1).says("person");
}

#[test]
fn doctor_proves_each_host_and_names_the_fix_for_each_fault() {
    let world = World::new();
    world.phasewall(&["doctor"]).exits(1).says("phasewall install");
    for_all(&world, "install", &[]);
    let report = world.phasewall(&["doctor"]).ok().says("kernel");
    assert_eq!(report.stdout.matches("denied a test call").count(), HOSTS.len());

    let config = world.home.join(".codex/config.toml");
    world.write(&config, &fs::read_to_string(&config).unwrap().replace("sha256:", "sha256:0"));
    world.phasewall(&["doctor"]).exits(1).says("untrusted").says("phasewall install codex");
    world.phasewall(&["install", "codex"]).ok();
    world.phasewall(&["doctor"]).ok();
    let settings = world.home.join(".claude/settings.json");
    world.write(&settings, &format!("// mine\n{}", fs::read_to_string(&settings).unwrap()));
    world.phasewall(&["doctor"]).exits(1).says("not plain JSON");
    world.phasewall(&["install", "claude"]).ok().says("not plain JSON");
    world.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    world.phasewall(&["doctor"]).exits(1).says("disableAllHooks").says("settings.local.json");
}

#[test]
fn start_says_so_if_no_agent_is_wired() {
    let world = World::new();
    world.phasewall(&["start", "review"]).ok().says("holds none yet");
    world.phasewall(&["install", "pi", "--project"]).ok();
    assert_eq!(world.phasewall(&["start", "review"]).ok().stderr, "");
}

#[test]
fn a_moved_binary_denies_with_the_way_to_install_and_install_mends_it() {
    let world = World::new();
    let elsewhere = world.home.join("it's a $folder");
    fs::create_dir(&elsewhere).unwrap();
    world
        .sh(&format!(
            "cd '{}' && cp phasewall phasewall-hook phasewall-sh phasewalld ~/it*",
            binaries().display()
        ))
        .ok();
    Ran::of(world.command(elsewhere.join("phasewall")).args(["install", "claude", "codex"]), "").ok();
    let hooks = || read_json(&world.home.join(".claude/settings.json"))["hooks"].take();
    let fire = |event: &str| {
        let call = json!({ "tool_name": "Read", "tool_input": { "file_path": "notes.txt" } });
        let line = hooks()[event][0]["hooks"][0]["command"].as_str().unwrap().to_owned();
        Ran::of(world.command("sh").args(["-c", &line]), &world.payload(event, call))
    };
    fire("PreToolUse").ok();
    fs::remove_dir_all(&elsewhere).unwrap();
    fire("PreToolUse").exits(2).says("install phasewall");
    fire("UserPromptSubmit").ok();
    world.phasewall(&["doctor"]).exits(1).says("moved");
    world.phasewall(&["install", "claude", "codex"]).ok();
    world.phasewall(&["doctor"]).ok();
    assert_eq!(hooks()["PreToolUse"].as_array().unwrap().len(), 1);
}
