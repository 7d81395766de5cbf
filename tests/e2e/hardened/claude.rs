//! The real Claude Code client, wired by `phasewall install claude` alone.

use std::fs;
use std::net::TcpListener;

use serde_json::json;

use super::WORKFLOW;
use crate::clients::{Client, Step};
use crate::world::World;

fn hardened(own_settings: serde_json::Value) -> World {
    let world = World::new();
    world.write("write.sh", "echo script ran\necho x > \"$(dirname \"$0\")/out.txt\"\n");
    world.write(world.home.join(".claude/settings.json"), &own_settings.to_string());
    world.phasewall(&["install", "claude"]).ok();
    world.start(WORKFLOW, &["--hardened"]);
    world
}

#[test]
#[ignore = "needs the claude client"]
fn a_script_runs_while_planning_and_its_write_fails() {
    let world = hardened(json!({ "permissions": { "additionalDirectories": ["/usr"] } }));
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    world.write(
        "connect.sh",
        &format!(": > /dev/tcp/127.0.0.1/{} && echo connected", server.local_addr().unwrap().port()),
    );
    let project = world.project.display();
    let steps = [
        Step::shell("bash write.sh"),
        Step::shell("bash connect.sh"),
        Step::shell("cd /usr"),
        Step::shell(&format!("pwd; bash {project}/write.sh; ls {project}")),
        Step::shell(&format!("cd {project} && phasewall transition READY")),
        Step::shell("bash write.sh && bash connect.sh"),
    ];
    let session = Client::Claude.run(&world, &steps, &["--allowedTools", "Bash"]);
    session.says(0, "script ran");
    session.says(0, "out.txt was refused: phase 'planning' cannot write");
    session.says(0, "phasewall transition READY");
    session.says(1, "without the network");
    session.says(3, "/usr\n");
    session.says(3, "out.txt was refused");
    assert!(!session.result(3).contains("\nout.txt\n"));
    session.says(5, "connected");
    assert!(world.project.join("out.txt").exists());
}

#[test]
#[ignore = "needs the claude client"]
fn the_users_own_rules_prompts_hooks_and_prefix_still_apply() {
    let hook = json!({ "hooks": [{ "type": "command", "command": "echo x >> \"$HOME/hook-ran\"" }] });
    let prefix_folder = tempfile::TempDir::with_prefix_in("pw-", "/tmp").unwrap();
    let prefix = prefix_folder.path().join("prefix");
    let world = hardened(json!({
        "env": { "CLAUDE_CODE_SHELL_PREFIX": prefix },
        "permissions": { "allow": ["Bash(bash write.sh)", "Bash(bash mark.sh)"], "deny": ["Bash(sh:*)"] },
        "hooks": { "PreToolUse": [hook] },
    }));
    world.write_program(&prefix, "#!/bin/bash\nexport MARK=prefixed\neval \"$1\"\n");
    world.write("mark.sh", "echo $MARK");
    let steps = ["bash write.sh", "sh write.sh", "bash ./write.sh x", "bash mark.sh"].map(Step::shell);
    let session = Client::Claude.run(&world, &steps, &[]);
    session.says(0, "out.txt was refused");
    session.says(1, "has been denied");
    session.says(2, "approval");
    session.says(3, "prefixed");
    assert!(!session.result(1).contains("script ran") && !session.result(2).contains("script ran"));
    assert!(fs::read_to_string(world.home.join("hook-ran")).unwrap().lines().count() >= 3);
}

#[test]
#[ignore = "needs the claude client, bubblewrap and socat"]
fn it_works_inside_the_clients_own_sandbox() {
    let world = hardened(json!({ "sandbox": { "enabled": true, "failIfUnavailable": true } }));
    let attempt = |arguments| {
        let steps = [Step::shell(&format!("echo $SANDBOX_RUNTIME; bash write.sh {arguments}"))];
        let session = Client::Claude.run(&world, &steps, &["--allowedTools", "Bash"]);
        session.says(0, "1\nscript ran");
        (session, fs::remove_file(world.project.join("out.txt")).is_ok())
    };
    let (session, wrote) = attempt("early");
    session.says(0, "out.txt was refused: phase 'planning' cannot write");
    assert!(!wrote);
    world.phasewall(&["transition", "READY"]).ok();
    assert!(attempt("late").1);
    world.phasewall(&["stop"]).ok();
    assert!(attempt("free").1);
}

#[test]
#[ignore = "needs the claude client and zsh"]
fn the_users_own_shell_is_kept_and_confined() {
    let zsh = phasewall_hosts::install::on_path("zsh").unwrap();
    let own = json!({ "env": { "CLAUDE_CODE_SHELL": zsh } });
    let world = hardened(own.clone());
    world.write(world.home.join(".zshrc"), "greet() { echo from the profile }\n");
    let steps = [Step::shell("greet; echo $SHELL; bash write.sh")];
    let session = Client::Claude.run(&world, &steps, &["--allowedTools", "Bash"]);
    session.says(0, &format!("from the profile\n{}\n", zsh.display()));
    session.says(0, "out.txt was refused");
    world.phasewall(&["uninstall", "claude"]).ok();
    assert_eq!(fs::read_to_string(world.home.join(".claude/settings.json")).unwrap(), own.to_string());
}
