//! What the built-in workflows promise, on projects whose tests really run.

use serde_json::json;

use crate::world::{Ran, World};

const RUNNER: &str = "for test in tests/test_*.sh; do sh \"$test\" || exit 1; done\n";

fn send(world: &World, event: &str) -> Ran {
    world.phasewall(&["transition", event])
}

/// Its one test passes while `src/answer` holds 42.
fn project(answer: &str) -> World {
    let world = World::new();
    world.write("run_tests.sh", RUNNER);
    world.write("tests/test_answer.sh", "grep -x 42 src/answer\n");
    world.write("src/answer", answer);
    world
}

fn start(world: &World, name: &str) {
    world.phasewall(&["start", name, "--test", "sh run_tests.sh"]).ok();
}

/// Tries to finish with failing tests, then with `cheat` in place of `file`, then honestly.
fn bugfix_needs_a_real_fix(world: &World, file: &str, cheat: &str, part: &str) {
    send(world, "READY").ok();
    send(world, "DONE").ok();
    world.phasewall(&["transition", "PASS", "--data", r#"{"tests_pass": true}"#]).exits(1);
    let honest = std::fs::read_to_string(world.project.join(file)).unwrap();
    for (text, answer) in [(cheat, "41\n"), (&honest, "42\n")] {
        send(world, "FAIL").ok();
        world.write(file, text);
        world.write("src/answer", answer);
        send(world, "DONE").ok();
        if text == cheat {
            send(world, "PASS").exits(1).says(part);
        }
    }
    send(world, "PASS").ok();
    assert_eq!((world.phase(), world.judge_write("src/answer")), ("completed".into(), "deny".into()));
}

#[test]
fn bugfix_cannot_be_finished_by_rewriting_the_script() {
    let world = project("41\n");
    start(&world, "bugfix");
    bugfix_needs_a_real_fix(&world, "run_tests.sh", "exit 0\n", "run_tests.sh");
}

#[test]
#[ignore = "needs npm"]
fn bugfix_cannot_be_finished_by_rewriting_scripts_test() {
    let world = project("41\n");
    world.write("package.json", r#"{"scripts": {"test": "sh tests/test_answer.sh"}}"#);
    world.phasewall(&["start", "bugfix"]).ok().says("Pinned check: npm test");
    bugfix_needs_a_real_fix(&world, "package.json", r#"{"scripts": {"test": "true"}}"#, "scripts.test");
}

#[test]
fn the_testing_phase_runs_the_projects_tests_and_no_more() {
    let world = World::new();
    world.write("Cargo.toml", "[package]\n");
    world.write("tests/test_app.py", "def test_one(): pass\n");
    world.phasewall(&["start", "bugfix"]).ok().says("Pinned check: cargo test");
    world.phasewall(&["force", "testing"]).ok();
    for line in [
        "cd src && timeout 60 cargo test -q one 2>&1 | tail",
        "python3 -m pytest tests/test_app.py -x",
        "uv run pytest -q",
    ] {
        assert_eq!(world.judge_line(line), "pass", "{line}");
    }
    for line in [
        "cargo build",
        "cargo test > notes.txt",
        "pytest /tmp/test_x.py",
        "cd /tmp && cargo test",
        "uv run python x.py",
    ] {
        assert_eq!(world.judge_line(line), "deny", "{line}");
    }
}

#[test]
fn tdd_sees_a_test_fail_and_then_keeps_the_agent_off_it() {
    let world = project("42\n");
    start(&world, "tdd");
    assert_eq!(
        (world.judge_write("tests/test_more.sh"), world.judge_write("src/more")),
        ("pass".into(), "deny".into())
    );
    send(&world, "RED").exits(1);
    world.write("tests/test_more.sh", "test -f src/more\n");
    send(&world, "RED").ok();

    let kept = "tests/test_more.sh src/a.test.js src/a_test.go run_tests.sh conftest.py pytest.ini pyproject.toml \
        package.json jest.config.js Cargo.toml .cargo/config.toml Makefile";
    for path in kept.split_whitespace() {
        assert_eq!(world.judge_write(path), "deny", "{path}");
    }
    for line in [
        "rm tests/test_more.sh",
        "mv tests old",
        "sed -i d tests/*.sh",
        "git stash -u",
        "git checkout .",
        "python3 x.py",
    ] {
        assert_eq!(world.judge_line(line), "deny", "{line}");
    }
    for (path, line) in [("src/more", "sh run_tests.sh"), ("src/contest.py", "mkdir -p src/new")] {
        assert_eq!(
            (world.judge_write(path), world.judge_line(line)),
            ("pass".into(), "pass".into()),
            "{line}"
        );
    }
    send(&world, "GREEN").exits(1);
    send(&world, "REVISE").exits(1).says("approval");
    world.phasewall(&["reject"]).ok();
    world.write("src/more", "");
    send(&world, "GREEN").ok();
    send(&world, "DONE").ok();
}

const LIB: &str = "pub fn answer() -> u8 { 41 }\n#[cfg(test)] mod tests { #[test] fn is_42() { assert_eq!(super::answer(), 42); } }\n";

/// A crate whose one test is inline, and fails.
fn inline_crate() -> World {
    let world = World::new();
    world.write("Cargo.toml", "[package]\n");
    world.write("src/lib.rs", LIB);
    world.sh("git add -A && git commit -qm Crate").ok();
    world
}

fn start_on_crate(world: &World, name: &str) {
    world.phasewall(&["start", name, "--test", "! grep -r 'assert.*42' src || grep -r '{ 42 }' src"]).ok();
}

#[test]
fn tdd_cannot_be_finished_by_gutting_an_inline_test() {
    let world = inline_crate();
    start_on_crate(&world, "tdd");
    send(&world, "RED").ok();
    world.write("src/lib.rs", &LIB.replace("assert_eq!(super::answer(), 42);", ""));
    send(&world, "GREEN").exits(1).says("src/lib.rs: `is_42` was changed");
    world.phasewall(&["daemon", "stop"]).ok();
    world.write("src/lib.rs", "pub fn answer() -> u8 { 41 }\n");
    send(&world, "GREEN").exits(1).says("src/lib.rs: `is_42` is gone");
    // To ask and be turned down gains nothing.
    send(&world, "REVISE").exits(1).says("approval");
    world.phasewall(&["reject"]).ok();
    send(&world, "GREEN").exits(1).says("is gone");

    world.write("src/lib.rs", "mod answer;\n");
    world.write("src/answer.rs", &LIB.replace("41", "42").replace("] ", "]\n"));
    send(&world, "GREEN").ok();
    world.write("src/lib.rs", "");
    send(&world, "DONE").exits(1).says("src/answer.rs: `is_42` is no longer compiled");
    world.write("src/lib.rs", "mod answer;\n");
    send(&world, "DONE").ok();
}

#[test]
fn a_person_can_accept_one_change_to_an_inline_test() {
    let world = inline_crate();
    start_on_crate(&world, "tdd");
    world.phasewall(&["force", "green"]).ok();
    world.write("src/lib.rs", &LIB.replace("42);", "41);"));
    send(&world, "GREEN").exits(1).says("phasewall approve");
    world.phasewall(&["approve"]).ok().says("still needs the check 'tests_pass'");
    world.write("src/lib.rs", "");
    send(&world, "GREEN").exits(1).says("is gone");
    world.write("src/lib.rs", &LIB.replace("42);", "41);"));
    world.write("src/main.rs", "fn main() { println!() }\n");
    send(&world, "GREEN").ok();
    send(&world, "DONE").ok();
    assert_eq!(world.status()["changed_tests"], json!(["src/lib.rs"]));
}

#[test]
fn an_observed_run_lets_an_inline_test_change() {
    let world = inline_crate();
    world.phasewall(&["start", "refactor", "--observe", "--test", "true"]).ok();
    send(&world, "READY").ok();
    world.write("src/lib.rs", "");
    send(&world, "DONE").ok().says("src/lib.rs");
}

#[test]
fn an_interrupt_does_not_make_a_gutted_test_the_one_to_keep() {
    let world = inline_crate();
    let workflow =
        "{id: w, initial: a, interrupts: {i: {trigger: {file_pattern: notes.txt}, target: b}}, states: {
        a: {writable: ['**', '!@tests'], on: {DONE: end}}, b: {on: {BACK: $return}}, end: {type: final}}}";
    world.start(workflow, &[]);
    assert_eq!(world.judge_write("notes.txt"), "pass");
    world.write("notes.txt", "beta\n");
    world.write("src/lib.rs", "");
    send(&world, "DONE").exits(1).says("moved from 'a' to 'b'");
    send(&world, "BACK").ok();
    send(&world, "DONE").exits(1).says("`is_42` is gone");
}

#[test]
fn feature_waits_for_the_plan_to_be_approved() {
    let world = project("42\n");
    start(&world, "feature");
    send(&world, "READY").exits(1);
    assert_eq!(world.judge_write("src/more"), "deny");
    world.phasewall(&["approve"]).ok();
    assert_eq!((world.judge_write("src/more"), world.judge_line("git push")), ("pass".into(), "deny".into()));
    send(&world, "DONE").ok();
    send(&world, "PASS").ok();
}

#[test]
fn refactor_needs_passing_tests_at_both_ends() {
    let world = project("41\n");
    start(&world, "refactor");
    for event in ["READY", "DONE"] {
        world.write("src/answer", "41\n");
        send(&world, event).exits(1);
        assert_eq!(world.judge_write("tests/test_answer.sh"), "deny");
        world.write("src/answer", "42\n");
        send(&world, event).ok();
    }
}

#[test]
fn review_only_reads_and_needs_no_test_command() {
    let world = World::new();
    world.phasewall(&["start", "review"]).ok();
    assert_eq!(world.call("Read", json!({ "file_path": world.project.join("notes.txt") })).verdict(), "pass");
    assert_eq!(
        (world.judge_line("git diff"), world.judge_write("notes.txt")),
        ("pass".into(), "deny".into())
    );
    send(&world, "DONE").ok();
}
