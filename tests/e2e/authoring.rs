//! Finding, trusting and checking workflow files.

use std::fs;

use crate::world::{Ran, World};

const STRICT: &str = "id: strict-v1\ninitial: look\nstates:\n  look: {allowed_tools: [Read], on: {DONE: done}}\n  done: {type: final}\n";

fn with_check(line: &str) -> String {
    format!("{STRICT}guards: {{g: {{run: {line}}}}}\n")
}

fn invoking(name: &str) -> String {
    STRICT
        .replace("strict-v1", "parent")
        .replace("DONE: done", &format!("DONE: {{invoke: '{name}', on_complete: done}}"))
}

fn as_agent(world: &World, arguments: &[&str]) -> Ran {
    Ran::of(world.command("phasewall").env("CLAUDECODE", "1").args(arguments), "")
}

#[test]
fn validate_marks_faults_and_exits_by_the_worst() {
    let world = World::new();
    world.write("good.yaml", &format!("{STRICT}colour: red\n"));
    world.write("bad.yaml", &STRICT.replace("allowed_tools", "alowed_tools"));
    fs::write(world.project.join("wide.yaml"), b"\xff\xfei\0d\0").unwrap();
    world.phasewall(&["validate", "good.yaml"]).ok().says("good.yaml: valid, 1 warning");
    world
        .phasewall(&["validate", "good.yaml", "bad.yaml"])
        .exits(1)
        .says("bad.yaml:4:10")
        .says("did you mean `allowed_tools`?");
    let finding = world.phasewall(&["validate", "--json", "bad.yaml"]).exits(1).json();
    assert_eq!((&finding["code"], &finding["line"]), (&"misspelt-key".into(), &4.into()));
    world.phasewall(&["validate", "missing.yaml", "bad.yaml"]).exits(2).says("missing.yaml").says("1 error");
    world.phasewall(&["validate", "wide.yaml"]).exits(2).says("save it as UTF-8");
    world.phasewall(&["validate", "/dev/zero"]).says("1 MiB");
    world.phasewall(&["start", "bad.yaml"]).exits(1).says("misspelt-key");
    assert!(
        world.phasewall(&["schema"]).ok().json()["definitions"]["State"]["properties"]["writable"]
            .is_object()
    );
}

#[test]
fn a_file_saved_another_way_loads_the_same() {
    let world = World::new();
    let anchored = "# mine\nx-look: &look {allowed_tools: [Read]}\nid: strict-v1\ninitial: look\nstates:\n  look:\n    <<: *look\n    on: {DONE: done} # out\n  done: {type: final}\n";
    let started = |text: &str| {
        world.start(text, &[]);
        let status = world.status();
        ["workflow", "phase", "rules", "exits"].map(|field| status[field].clone())
    };
    let clean = started(STRICT);
    for text in [
        STRICT.replace('\n', "\r\n"),
        format!("\u{feff}{STRICT}"),
        anchored.into(),
        format!("\u{feff}{}", anchored.replace('\n', "\r\n")),
    ] {
        assert_eq!(started(&text), clean, "{text:?}");
    }
}

#[test]
fn a_projects_file_needs_trust_for_each_text_that_does_more_than_restrict() {
    let world = World::new();
    world.write(".phasewall/workflows/strict.yaml", STRICT);
    world.phasewall(&["start", "strict-v1"]).ok();

    world.write(".phasewall/workflows/strict.yaml", &with_check("make one"));
    world.phasewall(&["start", "strict"]).exits(1).says("runs `make one`").says("phasewall trust");
    world.phasewall(&["list"]).ok().says("Not trusted");
    as_agent(&world, &["trust"]).exits(1);
    world.phasewall(&["trust", "--dry-run"]).ok().says("Would trust");
    world.phasewall(&["graph", ".phasewall/workflows/strict.yaml"]).ok();
    world.phasewall(&["start", "strict"]).exits(1);
    world.phasewall(&["trust"]).ok().says("runs `make one`");
    world.phasewall(&["start", "strict"]).ok();

    world.write(".phasewall/workflows/strict.yaml", &with_check("make two"));
    world.phasewall(&["start", "strict"]).exits(1);
    as_agent(&world, &["start", ".phasewall/workflows/strict.yaml"]).exits(1).says("only by its name");
    world.phasewall(&["start", ".phasewall/workflows/strict.yaml"]).ok();
    world.phasewall(&["start", "strict"]).ok();
    world.phasewall(&["trust", "--revoke", "strict"]).ok();
    world.phasewall(&["start", "strict"]).exits(1);
}

#[test]
fn only_the_users_own_file_hides_a_workflow_without_trust() {
    let world = World::new();
    world.write(".phasewall/workflows/other.yaml", &STRICT.replace("strict-v1", "review"));
    world.phasewall(&["start", "review"]).ok().says("reviewing");
    world.write(world.home.join(".config/phasewall/workflows/review.yml"), &with_check("make"));
    world.phasewall(&["start", "review"]).ok().says("look");
    world.write(".phasewall/workflows/review.json", STRICT);
    world.phasewall(&["start", "review"]).exits(1).says("stands in for the user workflow `review`");
    world.phasewall(&["start", "bugfx"]).exits(2).says("did you mean `bugfix`?");

    world.write(".phasewall/workflows/off.yaml", &format!("{STRICT}meta: {{enabled: false}}"));
    world.phasewall(&["start", "off"]).exits(1).says("switched off");
    assert!(!world.phasewall(&["list", "--json"]).stdout.contains("\"off\""));
}

#[test]
fn an_invoked_workflow_is_found_by_name_or_id_and_vetted_too() {
    let world = World::new();
    world.write("flows/child.yaml", STRICT);
    for name in ["child", "strict-v1", "[strict] v1"] {
        world.write("flows/parent.yaml", &invoking(name));
        world.phasewall(&["start", "flows/parent.yaml"]).ok();
        world.phasewall(&["transition", "DONE"]).ok();
        assert_eq!(world.status()["workflow"], "strict-v1");
    }
    world.write("flows/child.yaml", &with_check("make"));
    world.phasewall(&["start", "flows/parent.yaml"]).exits(1).says("child.yaml");
    world.write("flows/parent.yaml", &invoking("absent"));
    world.phasewall(&["validate", "flows/parent.yaml"]).ok().says("unknown-workflow");
    world.phasewall(&["start", "flows/parent.yaml"]).exits(2).says("`absent`, which `parent` invokes");
}

#[test]
fn trust_covers_the_projects_settings() {
    let world = World::new();
    world.write(".phasewall/config.yaml", "commands: {test: ./check}\n");
    world.phasewall(&["start", "bugfix"]).exits(1);
    world.phasewall(&["trust"]).ok().says("sets commands").says("./check");
    world.phasewall(&["start", "bugfix"]).ok().says("Pinned check: ./check");
}
