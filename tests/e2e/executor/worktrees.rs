//! Work on a branch of its own, its preview, and its way back.

use std::fs;

use serde_json::json;

use super::{SIMPLE, TASK, arguments, prompts, summary, with_host};
use crate::world::World;

#[test]
fn work_in_a_worktree_leaves_the_checkout_untouched() {
    let world = with_host("echo fixed > notes.txt; touch new.txt; phasewall transition QUIT", SIMPLE);
    world.write("notes.txt", "the user's own draft\n");
    let ran = world.phasewall(&arguments(&["--worktree", "--json"])).exits(1).says("2 files changed");
    let branch = summary(&ran)["delivery"]["branch"].as_str().unwrap().to_owned();
    assert_eq!(
        world.sh("git status -sb; cat notes.txt").stdout,
        "## main\n M notes.txt\nthe user's own draft\n"
    );
    assert_eq!(
        world.sh(&format!("git show {branch}:notes.txt; git log -1 --format=%s {branch}")).stdout,
        format!("fixed\n{TASK}\n")
    );
}

#[test]
fn a_worktree_gets_a_copy_of_the_dependencies_and_names_what_it_lacks() {
    let script = "cp web/node_modules/.bin/runner used; echo changed > web/node_modules/runner; phasewall transition DONE";
    let world = with_host(script, SIMPLE);
    world.write("web/.gitignore", "node_modules/\n.venv/\n");
    world.sh("git add -A && git commit -qm Web && mkdir -p web/node_modules/.bin").ok();
    for file in ["web/node_modules/runner", "web/.venv/python", "vendor/draft", "notes.txt"] {
        world.write(file, "mine\n");
    }
    world.sh("ln -s ../runner web/node_modules/.bin/runner").ok();
    let gaps = "in the checkout: notes.txt, vendor/, web/.venv/.";
    world.phasewall(&arguments(&["--worktree"])).ok().says(gaps).says(" used | 1 +\n 1 file changed");
    assert!(prompts(&world).contains(gaps));
    assert_eq!(world.sh("cat web/node_modules/runner").stdout, "mine\n");
}

#[test]
fn status_and_report_in_the_checkout_mean_the_run_in_its_worktree() {
    let world = with_host("true", SIMPLE);
    world.phasewall(&arguments(&["--worktree"])).exits(3);
    world
        .phasewall(&["status"])
        .ok()
        .says("Run 1 holds only the agent that `phasewall run` launches")
        .says("phasewall-worktrees");
    world.phasewall(&["report", "--output", "../report.html"]).ok().says("of run 1");
}

const DELIVERED: &str = "
id: delivered
initial: edit
meta:
  workspace: {version: 1, mode: git_worktree, required: true, cleanup: after_promoted}
  preview: {version: 1, mode: taskfile, required: true, prepare_state: preview, deploy_state: preview, validate_state: preview}
  promotion: {version: 1, mode: squash, promote_state: done, required: true, teardown_on_final: true}
states:
  edit: {on: {DONE: preview}}
  preview: {on: {DONE: done}}
  done: {type: final}
";

fn delivering(script: &str, validate: &str) -> World {
    let world = with_host(&format!("{script}\nphasewall transition DONE"), DELIVERED);
    world.phasewall(&["start", "../workflow.yaml"]).exits(1).says("phasewall run --worktree");
    world.phasewall(&arguments(&[])).exits(1).says("preview.deploy");
    let commands = json!({ "deploy": "cp $PHASEWALL_WORKTREE/notes.txt ~/deployed", "validate": validate, "teardown": "touch ~/torn" });
    world.configure(&json!({ "preview": commands }).to_string());
    world
}

#[test]
fn a_squash_merge_follows_the_preview_and_only_then_is_the_worktree_removed() {
    let world =
        delivering("echo fixed > notes.txt; git commit -qam Step; touch new.txt", "test -e ~/healthy");
    world.phasewall(&arguments(&[])).exits(3).says("'validate' failed");
    assert_eq!(world.sh("cat notes.txt ~/deployed").stdout, "alpha\nfixed\n");
    world.sh("touch ~/healthy other.txt && git add other.txt && git commit -qm Other").ok();
    world.phasewall(&["run", "--resume"]).ok().says("Squashed into main");
    let after = world
        .sh("git log --format=%s; git status -s; git branch; cat notes.txt; ls new.txt other.txt ../torn");
    assert_eq!(after.stdout, format!("{TASK}\nOther\nStart\n* main\nfixed\n../torn\nnew.txt\nother.txt\n"));
}

#[test]
fn work_that_cannot_be_merged_is_kept() {
    for users_change in ["echo mine > notes.txt", "echo mine > notes.txt; git commit -qam Mine"] {
        let world = delivering("echo fixed > notes.txt", users_change);
        let ran = world.phasewall(&arguments(&["--json"])).exits(3).says("'promote' failed");
        let worktree = summary(&ran)["delivery"]["worktree"].as_str().unwrap().to_owned();
        assert_eq!(world.sh(&format!("cat notes.txt {worktree}/notes.txt")).stdout, "mine\nfixed\n");
    }
}

#[test]
#[ignore = "needs ../shared/statewright/workflows"]
fn statewrights_file_that_requires_a_worktree_is_walked_to_its_end() {
    let file = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../shared/statewright/workflows/isolated-delivery-smoke-v1.json"
    );
    let script = "case $(phasewall status --line) in
        *implement) echo DELIVERED > RESULT.txt; phasewall transition IMPLEMENTED ;;
        *deploy) phasewall transition PREVIEW_READY ;;
        *) phasewall transition VALIDATED ;;
    esac";
    let world = with_host(script, &fs::read_to_string(file).unwrap());
    world.configure(
        "preview: {deploy: 'cp $PHASEWALL_WORKTREE/RESULT.txt ~', validate: grep DELIVERED ~/RESULT.txt}",
    );
    world
        .phasewall(&arguments(&[]))
        .ok()
        .says("deploy: done")
        .says("validate: done")
        .says("RESULT.txt | 1 +");
    assert!(!world.project.join("RESULT.txt").exists());
}
