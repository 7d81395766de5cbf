//! What each kind of phase lets the kernel write, and what the agent is told.

use std::fs;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use serde_json::json;
use tempfile::TempDir;

use super::{WORKFLOW, harden, hidden, refusals, run, snapshot, wire};
use crate::world::{Ran, World};

#[track_caller]
fn refused(world: &World, line: &str) -> Ran {
    let before = snapshot(&world.project);
    let ran = hidden(world, line);
    assert_ne!(ran.code, Some(0), "{line}: {ran:#?}");
    assert!(snapshot(&world.project) == before, "{line}");
    ran
}

#[test]
fn a_refused_write_names_the_path_the_phase_and_the_way_on_and_is_logged() {
    let world = harden(World::new(), &[]);
    let ran = hidden(&world, "echo x > src/main.rs; true").ok();
    ran.says("writing src/main.rs was refused: phase 'planning' cannot write.")
        .says("phasewall transition READY (to implementing)");
    let logged = refusals(&world);
    assert_eq!(logged.len(), 1);
    assert_eq!((&logged[0]["phase"], &logged[0]["code"]), (&json!("planning"), &json!("kernel-phase")));
    assert_eq!(hidden(&world, "git status --short && t=$(mktemp) && echo x > $t && rm $t").ok().stderr, "");
}

#[test]
fn the_wrapper_runs_an_unproven_line_confined_where_plain_mode_denies_it() {
    let world = World::new();
    world.write("write.sh", "echo ran; echo x > out.txt");
    let attempt = || Ran::of(world.command("phasewall-sh").args(["-c", "sh write.sh"]), "");
    world.start(WORKFLOW, &[]);
    attempt().exits(126).says("Blocked in 'planning'");
    world.start(WORKFLOW, &["--hardened"]);
    attempt().says("ran").says("writing out.txt was refused");
    assert!(!world.project.join("out.txt").exists());
}

#[test]
fn a_line_that_would_run_unconfined_is_denied() {
    let mut world = World::new();
    world.start(WORKFLOW, &["--hardened"]);
    assert_eq!(world.judge_line("python3 x.py"), "deny");
    wire(&mut world);
    assert_eq!(world.judge_line("python3 x.py"), "pass");
    // A client that ran before the installation has the variable by now, but not the shell.
    std::thread::sleep(std::time::Duration::from_millis(400));
    world.phasewall(&["uninstall", "claude"]).ok();
    wire(&mut world);
    world.env.insert("CLAUDE_PID".into(), std::process::id().to_string());
    world.call("Bash", json!({ "command": "python3 x.py" })).says("restart this agent");
    world.env.remove("CLAUDE_PID");
    // Claude Code would fall back to another shell without a word.
    fs::remove_file(&world.env["CLAUDE_CODE_SHELL"]).unwrap();
    assert_eq!(world.judge_line("python3 x.py"), "deny");
}

#[test]
fn with_no_hardened_run_the_shell_is_not_confined() {
    let mut world = World::new();
    wire(&mut world);
    let free = || hidden(&world, "echo x > ../free.txt && grep -c '^NoNewPrivs:.1' /proc/self/status");
    let inherited = world.sh("grep -c '^NoNewPrivs:.1' /proc/self/status").stdout;
    assert_eq!(free().stdout, inherited);
    world.start(WORKFLOW, &["--observe"]);
    assert_eq!(free().stdout, inherited);
    world.start(WORKFLOW, &["--hardened"]);
    free().exits(1);
    world.phasewall(&["pause"]).ok();
    assert_eq!(free().stdout, inherited);
}

#[test]
fn writable_globs_bind_file_by_file() {
    let world = World::new();
    world.write("tests/golden/a.txt", "a\n");
    let world = harden(world, &["RED"]);
    hidden(&world, "set -e; mkdir -p tests/a/b; echo x > tests/a/b/t.py; mv tests/a tests/c; echo x > A.md; rm -r tests/c").ok();
    refused(&world, "echo x > src/main.rs").says("may write only tests/**, !tests/golden/**, *.md");
    for line in [
        "echo x > tests/golden/a.txt",
        "mv tests old",
        "mv A.md a.rs",
        "ln src/main.rs tests/x",
        "chmod +x notes.txt",
    ] {
        refused(&world, line);
    }
    hidden(&world, "ln -s ../src/main.rs tests/link").ok();
    refused(&world, "echo x > tests/link");
}

#[test]
fn a_whole_project_phase_keeps_the_protected_paths_and_the_home_folder() {
    let world = harden(World::new(), &["READY"]);
    hidden(
        &world,
        "set -e; mkdir -p mine/hooks .claude; echo {} > mine/settings.json; echo x > .claude/notes.md",
    )
    .ok();
    let lines = [
        "echo x > .git/hooks/pre-commit",
        "git config core.fsmonitor ./x",
        "mv .git old",
        "echo {} > .claude/settings.json",
        "cp mine/settings.json .mcp.json",
        "mv mine src/.claude",
        "ln -s ../mine src/.claude",
        "echo 'gitdir: ../mine' > src/.git",
        "mkdir .phasewall",
        "chmod 0 .claude",
    ];
    for line in lines {
        refused(&world, line).says("is protected");
    }
    refused(&world, "echo x >> ~/.bashrc").says("~/.bashrc").says("`writable_folders`");
    refused(&world, "mv ~/project ~/other");
    // Packages ship such files, and no host reads them there.
    hidden(&world, "mkdir -p node_modules/a/.claude && echo {} > node_modules/a/.claude/settings.json && rm -r node_modules").ok();
}

#[test]
fn a_worktree_can_commit_only_where_the_phase_may() {
    let mut world = World::new();
    world.sh("git worktree add -q ../tree").ok();
    world.project = world.home.join("tree");
    let world = harden(world, &[]);
    refused(&world, "git commit --allow-empty -m x");
    world.phasewall(&["transition", "READY"]).ok();
    hidden(&world, "echo x > new && git add new && git commit -m x").ok();
    refused(&world, "echo x > ../project/.git/hooks/pre-commit");
    refused(&world, "echo x > ../project/notes.txt");
}

#[test]
fn a_listed_git_command_may_commit_but_a_script_may_not() {
    let world = harden(World::new(), &["TEST"]);
    world.write("notes.txt", "changed\n");
    refused(&world, "git commit -am x");
    run(&world, "git add notes.txt && git commit -m x").ok();
}

#[test]
fn an_unproven_line_has_no_ip_sockets_and_a_listed_one_has() {
    let world = harden(World::new(), &["TEST"]);
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("#!/bin/bash\n: > /dev/tcp/127.0.0.1/{}\n", server.local_addr().unwrap().port());
    world.write_program("listed.sh", &connect);
    run(&world, "./listed.sh").ok();
    world.start(WORKFLOW, &["--hardened"]);
    run(&world, "./listed.sh").exits(1).says("runs without the network");
}

#[test]
fn settings_open_folders_and_sockets_which_cannot_then_be_redirected() {
    let world = harden(World::new(), &[]);
    let sockets = TempDir::with_prefix_in("pw-", "/tmp").unwrap();
    let socket = sockets.path().join("agent.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    // git connects, and ends when the other side hangs up.
    let connect = format!("git credential-cache --socket {} exit", socket.display());
    hidden(&world, &connect).says("`sockets`");
    refused(&world, "mkdir ~/data");

    world.configure(&format!("writable_folders: [~/data]\nsockets: [{}]\n", socket.display()));
    let server = std::thread::spawn(move || {
        std::io::copy(&mut listener.accept().unwrap().0, &mut std::io::sink()).unwrap()
    });
    assert_eq!(hidden(&world, &connect).ok().stderr, "");
    assert!(server.join().unwrap() > 0);
    hidden(&world, "mkdir ~/data && echo x > ~/data/x && rm ~/data/x").ok();
    refused(&world, "rmdir ~/data");
    refused(&world, &format!("rm {}", socket.display()));
}

#[test]
fn a_cache_cannot_be_made_to_lead_elsewhere() {
    let mut world = harden(World::new(), &["READY"]);
    let temp = TempDir::with_prefix_in("pw-", "/tmp").unwrap();
    world.env.insert("TMPDIR".into(), temp.path().join("t").display().to_string());
    world.write(world.home.join(".ssh/config"), "");
    hidden(&world, "mkdir -p ~/.npm/_cacache && rm -r ~/.npm && ln -s ~/.ssh $TMPDIR").ok();
    refused(&world, "ln -s ~/.ssh ~/.npm");
    refused(&world, "ln -s ~/.ssh ~/.cargo");
    refused(&world, "echo x > $TMPDIR/config");
}

#[test]
fn a_confined_process_cannot_give_a_persons_orders() {
    let world = harden(World::new(), &["READY"]);
    for order in ["stop", "pause", "force planning", "daemon stop", "start review", "uninstall claude"] {
        assert_ne!(hidden(&world, &format!("phasewall {order}")).code, Some(0), "{order}");
    }
    assert_eq!(world.phase(), "implementing");
    hidden(&world, "phasewall transition DONE && phasewall transition PASS").ok();
    // A person's next prompt would end the finished run, and with it the confinement.
    let prompt = world.payload("UserPromptSubmit", json!({ "prompt": "go on" }));
    hidden(&world, &format!("phasewall-hook claude <<'E'\n{prompt}\nE"));
    refused(&world, "touch x");
    world.hook("UserPromptSubmit", json!({ "prompt": "go on" })).ok();
    hidden(&world, "touch x").ok();
}

#[test]
fn a_home_and_a_project_under_tmp_are_not_scratch() {
    let mut world = World::bare();
    let root = TempDir::with_prefix_in("pw-", "/tmp").unwrap();
    (world.home, world.project) = (root.path().join("home"), root.path().join("project"));
    world.env.insert("HOME".into(), world.home.display().to_string());
    world.write("notes.txt", "alpha\n");
    let world = harden(world, &[]);
    let state = "~/.local/state/phasewall";
    let lines = [
        "touch x",
        "mv ../project ../moved",
        "mv ~ ../moved",
        "mv \"$(dirname ~)\" /tmp/pw-moved-$$",
        "touch ~/.bashrc",
        "rm $XDG_RUNTIME_DIR/phasewall/daemon.sock",
        "mv $XDG_RUNTIME_DIR ../moved",
        "phasewall stop",
    ];
    let makers =
        ["touch", "mkdir", "mkfifo", "ln -s x", "cp notes.txt", "touch ../a; mv ../a", "touch ../b; ln ../b"];
    for line in
        lines.map(String::from).into_iter().chain(makers.map(|maker| format!("{maker} {state}/proof-x")))
    {
        refused(&world, &line);
    }
    hidden(&world, "echo x > ../beside").ok();
    world.phasewall(&["daemon", "stop"]).ok();
}

#[test]
fn the_phase_sets_the_environment() {
    let mut world = World::new();
    wire(&mut world);
    world.env.insert("SECRET".into(), "s".into());
    let state =
        "{ allowed_tools: [Bash], blocked_env: ['SEC*'], env_overrides: { MODE: test }, on: { DONE: done } }";
    for flags in [&[][..], &["--hardened"]] {
        world
            .start(&format!("id: env\ninitial: a\nstates: {{ a: {state}, done: {{ type: final }} }}"), flags);
        assert_eq!(hidden(&world, "echo ${SECRET-unset} $MODE").ok().stdout, "unset test\n");
    }
    hidden(&world, &format!("cat /proc/{}/environ", std::process::id())).exits(1);
}

#[test]
fn a_guards_check_is_confined() {
    let world = World::new();
    let workflow = "
id: guarded
initial: a
guards: { passes: { run: sh check.sh } }
states:
  a: { allowed_tools: [Read, Bash], on: { PASS: { target: done, guard: passes } } }
  done: { type: final }
";
    world.write("check.sh", "echo x > made.txt");
    world.start(workflow, &["--hardened"]);
    world.phasewall(&["transition", "PASS"]).exits(1).says("writing made.txt was refused");
    assert!(!world.project.join("made.txt").exists());
    world.write("check.sh", "cat notes.txt");
    world.start(workflow, &["--hardened"]);
    world.phasewall(&["transition", "PASS"]).ok();

    // Under a host that sandboxes its shell, a plain run's check stays inside the project.
    world.write(world.home.join(".claude/settings.json"), r#"{"sandbox":{"enabled":true}}"#);
    world.write("check.sh", "echo x > made.txt && echo x > ../escaped.txt");
    world.start(workflow, &[]);
    world.judge_line("ls");
    world.phasewall(&["transition", "PASS"]).exits(1).says("escaped.txt was refused");
    assert!(world.project.join("made.txt").exists() && !world.home.join("escaped.txt").exists());
}
