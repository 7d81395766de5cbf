//! Which commands a phase allows.

use tempfile::TempDir;

use super::{in_phase, lines_get};
use crate::corpus::enter;

#[test]
fn a_listed_program_may_do_its_normal_job_and_no_more() {
    let world = in_phase(
        "allowed_tools: [Read, Bash], allowed_commands: [pytest, mkdir, find, git commit, 'node --test*', './scripts/*.sh', timeout, nice make, mytool]",
    );
    let scratch = TempDir::with_prefix_in("pw-", "/tmp").unwrap();
    let script = world.write(scratch.path().join("t.py"), "");
    lines_get(
        &world,
        "pass",
        &[
            "pytest -x tests",
            "pytest --junitxml=/tmp/pw-report.xml",
            "mkdir docs",
            "git commit -m Fix",
            "node --test-only",
            "./scripts/check.sh -v",
            "nice make all",
            "mytool run",
        ],
    );
    lines_get(
        &world,
        "deny",
        &[
            "pytest > out.txt",
            "mkdir ../docs",
            "mkdir .phasewall/x",
            "find . -name notes.txt -delete",
            "find . -exec touch {} +",
            "git commit -m Fix && git push",
            "git -c core.editor=./write.sh commit",
            "./scripts/../write.sh",
            "timeout 5 make",
            "make",
            "npm test",
            "cd /tmp && pytest",
        ],
    );
    lines_get(
        &world,
        "deny",
        &[&format!("pytest {}", script.display()), &format!("mytool {}", script.display())],
    );
}

#[test]
fn a_loose_entry_vouches_only_for_unproven_programs() {
    let world = in_phase("allowed_tools: [Read, Bash], allowed_commands: ['*test*']");
    lines_get(&world, "pass", &["pytest -q", "cargo test --lib", "go test ./..."]);
    lines_get(
        &world,
        "deny",
        &["rm tests/test_app.py", "git commit -m test", "make # test", "python3 -c 'import os # test'"],
    );
}

#[test]
fn a_list_binds_an_editing_phase_too() {
    let world = in_phase("allowed_tools: [Edit, Bash], allowed_commands: [cargo build], shell_edits: true");
    lines_get(&world, "pass", &["cargo build --release", "echo a > notes.txt", "git status"]);
    lines_get(
        &world,
        "deny",
        &["make", "touch a", "sed -i 1d notes.txt", "git add -A", "LD_PRELOAD=./x.so cargo build"],
    );
}

#[test]
fn only_an_exact_listing_permits_what_cannot_be_undone() {
    let world = in_phase(
        "allowed_tools: [Edit, Bash], allowed_commands: [rm, rm -rf src, git, git reset --hard, 'git clean *']",
    );
    lines_get(&world, "pass", &["rm -rf src", "git reset --hard"]);
    lines_get(
        &world,
        "deny",
        &[
            "rm -rf tests",
            "rm -rf src tests",
            "cd .. && rm -rf src",
            "git reset --hard HEAD~1",
            "git clean -fd",
        ],
    );
}

#[test]
fn statewrights_grants_stand_for_commands() {
    let world = in_phase("allowed_tools: [Read, BoundedLocalExecution, GitLocalWrite]");
    lines_get(&world, "pass", &["npm test", "npm run build", "git add -A && git commit -m Fix"]);
    lines_get(&world, "deny", &["git push", "python3 app.py", "touch a"]);
}

#[test]
fn disallowed_commands_are_not_dodged() {
    let list = "['@remote', git commit --amend, npm install -g, pip install, docker rm, curl, rm -rf]";
    let world = in_phase(&format!("disallowed_commands: {list}"));
    lines_get(
        &world,
        "deny",
        &[
            "git push",
            "git -C . push",
            "env A=1 timeout 5 /usr/bin/git push",
            "bash -c 'git push'",
            "npm publish",
            "git -c a.b=c commit -a --amen",
            "mywrapper git commit --amend",
            "npm install --global a",
            "npm i -g a",
            "npm pub",
            "pip3.12 install a",
            "docker container remove a",
            "./curl example.com",
            "rm -f -R target",
        ],
    );
    lines_get(
        &world,
        "pass",
        &[
            "git stash push",
            "git fetch",
            "git commit -am push",
            "git log --grep push",
            "npm install curl",
            "npm info -g a",
            "docker volume ls",
            "echo git commit --amend",
            "rm -f notes.txt",
        ],
    );
}

#[test]
fn shell_edits_are_lifted_only_inside_writable() {
    let world = in_phase("allowed_tools: [Edit, Bash], writable: [src/], shell_edits: true");
    lines_get(
        &world,
        "pass",
        &["echo a > src/new.rs", "sed -i 1d src/*.rs", "find src -name '*.rs' -exec sed -i 1d {} +"],
    );
    lines_get(
        &world,
        "deny",
        &[
            "echo a > notes.txt",
            "sed -i 1d */*.py",
            "tar xf bundle.tar",
            "ln -s ../notes.txt src/l && echo a > src/l",
        ],
    );
    enter(&world, "allowed_tools: [Read, Bash], shell_edits: true", &[]);
    lines_get(&world, "deny", &["echo a > src/new.rs"]);
}

#[test]
fn unproven_commands_ask_or_are_confined_as_the_phase_says() {
    let world = in_phase("allowed_tools: [Read, Bash], unproven: ask");
    lines_get(&world, "ask", &["python3 app.py"]);
    lines_get(&world, "deny", &["python3 app.py > out.txt"]);
    enter(&world, "allowed_tools: [Read, Bash], unproven: confine", &[]);
    lines_get(&world, "deny", &["python3 app.py"]);
    let workflow = world.home.join("workflow.yaml");
    let hardened =
        ["check", "--json", "--hardened", "--workflow", workflow.to_str().unwrap(), "python3 app.py"];
    assert_eq!(world.phasewall(&hardened).ok().json()["confine"], true);
}

#[test]
fn the_daemon_cannot_be_signalled_by_its_id() {
    let world = in_phase("allowed_tools: [Edit, Bash]");
    let pid = world.daemon_pid().unwrap().as_raw_nonzero();
    lines_get(
        &world,
        "deny",
        &[&format!("kill -STOP {pid}"), &format!("kill -- -{pid}"), &format!("echo {pid} | xargs kill")],
    );
}

#[test]
fn a_listed_program_is_given_no_scratch_file_in_any_spelling() {
    let world = in_phase("allowed_tools: [Read, Bash], allowed_commands: [mytool]");
    let scratch = TempDir::with_prefix_in("pw-", "/tmp").unwrap();
    world.write(scratch.path().join("t.py"), "");
    let get = |verdict, arguments: &[&str]| {
        for words in arguments {
            let line = format!("mytool {words}").replace("TMP", scratch.path().to_str().unwrap());
            lines_get(&world, verdict, &[&line]);
        }
    };
    let above = format!("{}..TMP/t.py", "../".repeat(world.project.iter().count()));
    get(
        "deny",
        &[&above, "TMP/*.py", "-cTMP/t.py", "@TMP/t.py", "TMP/t.py::a", "a,TMP/t.py", "$(cat list.lst)"],
    );
    get("deny", &["--reporter TMP/t.py", "--template=TMP/t.py", "--output=a TMP/t.py"]);
    get("pass", &["--output TMP/t.py", "-j$(nproc) src/*.rs", "https://example.com/a"]);
}
