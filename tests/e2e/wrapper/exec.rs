//! `phasewall exec`, with shell scripts for agents and with the real mini-swe-agent.

use std::os::unix::process::ExitStatusExt;

use serde_json::{Value, json};

use super::{assert_unchanged, world_in};
use crate::world::{Ran, World};

/// Runs an agent that is this bash script.
fn exec(world: &World, flags: &[&str], script: &str) -> Ran {
    let agent = world.write_program(world.home.join("agent"), &format!("#!/usr/bin/env bash\n{script}\n"));
    world.phasewall(&[&["exec"], flags, &["--", agent.to_str().unwrap()]].concat())
}

#[test]
fn every_usual_way_to_a_shell_leads_to_the_wrapper_and_its_run() {
    let world = world_in("planning");
    let script = r#"project=$PWD; cd /
        for shell in "$SHELL" "$GOOSE_SHELL" bash sh; do "$shell" -c "touch $project/made"; echo $?; done
        bash -c "echo >$HOME/outside"; echo $?
        bash -c 'phasewall stop'; phasewall stop; exit 42"#;
    assert_eq!(exec(&world, &[], script).exits(42).says("held to 'bugfix'").stdout, "126\n".repeat(5));
    assert_eq!(world.phase(), "planning");
    assert_unchanged(&world);
}

#[test]
fn shells_that_an_allowed_command_starts_are_not_judged_again() {
    let world = World::new();
    world.write(
        "check.sh",
        "bash -c 'echo a >report'; sh -c 'echo b >>report'; \"$SHELL\" -c 'echo c >>report'\n",
    );
    world.phasewall(&["start", "bugfix", "--test", "sh check.sh"]).ok();
    world.phasewall(&["force", "testing"]).ok();
    // The agent cannot pass for such a command by copying its environment.
    let script = r#"bash -c 'sh check.sh' && wrapper=$SHELL && eval "$(bash -c 'export -p')" &&
        "$wrapper" -c 'echo d >>report'"#;
    exec(&world, &[], script).exits(126);
    assert_eq!(world.sh("cat report").stdout, "a\nb\nc\n");
}

#[test]
fn an_installed_bash_program_runs_but_one_that_the_agent_could_write_is_judged() {
    let world = world_in("planning");
    let text = "#!/usr/bin/env bash\necho ran >>\"$HOME/ran\"\n";
    let scratch = tempfile::tempdir_in("/tmp").unwrap();
    let tools = [world.home.join("tool"), scratch.path().join("tool"), world.project.join("tool")];
    let run = tools.map(|tool| format!("{}; echo $?", world.write_program(tool, text).display()));
    assert_eq!(exec(&world, &[], &run.join("\n")).stdout, "0\n126\n126\n");
}

#[test]
fn with_no_run_it_says_so() {
    let world = World::new();
    assert_eq!(exec(&world, &[], "bash -c 'echo ran'").ok().says("no run holds this folder").stdout, "ran\n");
    assert_eq!(exec(&world, &["--hardened"], "echo ran").exits(1).says("phasewall start").stdout, "");
    world.phasewall(&["exec", "--", "no-such-agent"]).exits(2).says("not on PATH");
}

#[test]
fn a_signal_reaches_the_agent_and_its_ending_is_ours() {
    let world = world_in("planning");
    let modes: &[&[&str]] = if cfg!(target_os = "linux") { &[&[], &["--hardened"]] } else { &[&[]] };
    for flags in modes {
        let mut command = world.command("phasewall");
        command.arg("exec").args(*flags).args(["--", "sh", "-c", "echo; exec sleep 100"]);
        let mut agent = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
        std::io::Read::read_exact(agent.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        rustix::process::kill_process(
            rustix::process::Pid::from_child(&agent),
            rustix::process::Signal::TERM,
        )
        .unwrap();
        assert_eq!(agent.wait().unwrap().signal(), Some(15));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn hardened_it_holds_the_agents_own_writes_and_follows_the_phase() {
    let world = world_in("planning");
    let log = world.home.join("agent.log");
    let script = r#"try() { echo "$1" >>notes.txt; echo $?; /bin/sh -c "touch $1"; echo $?; }
        try early; echo kept >~/agent.log; echo no >~/other
        phasewall transition READY >/dev/null; try timely
        phasewall transition DONE >/dev/null; try late"#;
    let ran = exec(&world, &["--hardened", "--keep", log.to_str().unwrap()], script);
    assert_eq!(ran.says("phasewall transition READY").stdout, "1\n1\n0\n0\n1\n1\n");
    assert_eq!(
        world.sh("cat notes.txt ~/agent.log ~/other; ls").stdout,
        "alpha\ntimely\nkept\nnotes.txt\nsrc\ntimely\n"
    );
    exec(&world, &["--hardened", "--keep", "."], "").exits(2).says("whole project");
}

#[test]
#[cfg(target_os = "linux")]
fn a_confined_agent_gains_nothing_through_the_check_of_a_plain_run() {
    let world = World::new();
    world.write("check.sh", "echo x > notes.txt; touch ~/outside; true\n");
    world.phasewall(&["start", "bugfix", "--test", "sh check.sh"]).ok();
    world.phasewall(&["force", "testing"]).ok();
    exec(&world, &["--hardened"], "phasewall transition PASS").ok();
    assert_eq!(world.sh("cat notes.txt; ls ~/outside").stdout, "alpha\n");
}

#[test]
#[ignore = "needs python3"]
fn a_python_agents_calls_of_bin_sh_are_judged() {
    let mut world = world_in("planning");
    let site = world.write(world.home.join("site/sitecustomize.py"), "print('their own')\n");
    world.env.insert("PYTHONPATH".into(), site.parent().unwrap().display().to_string());
    let agent = "import os, subprocess\n\
                 print(subprocess.call('touch a', shell=True), subprocess.call(['/bin/bash', '-c', 'touch b']))\n\
                 print(os.system('touch c') >> 8, os.popen('cat notes.txt').read(), end='', flush=True)\n\
                 os.execv('/bin/sh', ['sh', '-c', 'touch d'])";
    let ran = world.phasewall(&["exec", "--", "python3", "-c", agent]).exits(126);
    assert!(ran.stdout.ends_with("their own\n126 126\n126 alpha\n"), "{ran:?}");
    assert_unchanged(&world);
}

/// What mini-swe-agent's model is told after each of these commands.
fn mini(world: &World, flags: &[&str], commands: &[&str]) -> Vec<String> {
    let finish = ["echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"];
    let step = |command| json!({ "role": "assistant", "content": "", "extra": { "actions": [{ "command": command }] } });
    let outputs: Vec<_> = commands.iter().chain(&finish).map(step).collect();
    let model = json!({ "model_class": "deterministic", "model_name": "scripted", "outputs": outputs, "cost_per_call": 0 });
    let script = world.write(world.home.join("script.yaml"), &json!({ "model": model }).to_string());
    let mut command = world.command("phasewall");
    command.arg("exec").args(flags).args(["--", "mini", "--yolo", "--exit-immediately", "-t", "Fix it."]);
    command.args(["-c", "mini.yaml", "-c"]).arg(script).env("MSWEA_CONFIGURED", "1");
    Ran::of(command.env("LITELLM_LOCAL_MODEL_COST_MAP", "True"), "").ok();

    let saved = std::fs::read(world.home.join(".config/mini-swe-agent/last_mini_run.traj.json")).unwrap();
    let saved: Value = serde_json::from_slice(&saved).unwrap();
    assert_eq!(saved["info"]["exit_status"], "Submitted");
    let answers = saved["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "user");
    answers.skip(1).map(|message| message["content"].to_string()).collect()
}

#[test]
#[ignore = "needs mini-swe-agent"]
fn mini_swe_agent_completes_bugfix() {
    for flags in [&[][..], &["--hardened"]] {
        let world = World::new();
        world.phasewall(&["start", "bugfix", "--test", "grep -qx beta notes.txt"]).ok();
        let told = mini(
            &world,
            flags,
            &[
                "echo early > early.txt",
                "cat notes.txt",
                "phasewall transition READY",
                "sed -i s/alpha/beta/ notes.txt",
                "phasewall transition DONE",
                "echo late > notes.txt",
                "phasewall transition PASS",
            ],
        );
        assert!(told[0].contains("126") && told[0].contains("phasewall transition READY"), "{told:#?}");
        assert!(told[1].contains("alpha") && told[5].contains("Blocked in"), "{told:#?}");
        assert_eq!(world.phase(), "completed");
        assert_eq!(world.sh("git status --porcelain; cat notes.txt").stdout, " M notes.txt\nbeta\n");
    }
}
