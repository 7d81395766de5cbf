//! Tools, lists, limits, settings and `phasewall check`, through the real hook. No line is run.

use std::os::unix::fs::symlink;
use std::path::Path;

use phasewall_workflows::policy::Code;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::corpus::{enter, fixture};
use crate::world::{Ran, World};

fn in_phase(rules: &str) -> World {
    let world = fixture();
    enter(&world, rules, &[]);
    world
}

#[track_caller]
fn lines_get(world: &World, expected: &str, lines: &[&str]) {
    let wrong: Vec<_> = lines.iter().filter(|line| world.judge_line(line) != expected).collect();
    assert!(wrong.is_empty(), "these should {expected}: {wrong:#?}");
}

#[track_caller]
fn tools_get(world: &World, expected: &str, tools: &[&str]) {
    let file = world.project.join("notes.txt");
    let input =
        json!({ "file_path": file, "notebook_path": file, "content": "", "pattern": "a", "prompt": "Go on" });
    let wrong: Vec<_> =
        tools.iter().filter(|tool| world.call(tool, input.clone()).verdict() != expected).collect();
    assert!(wrong.is_empty(), "these should {expected}: {wrong:#?}");
}

fn shell(world: &World, line: &str) -> Ran {
    world.call("Bash", json!({ "command": line }))
}

fn read(world: &World, path: impl AsRef<Path>) -> Ran {
    world.call("Read", json!({ "file_path": world.project.join(path) }))
}

fn set(world: &World, settings: &str) {
    world.write(world.home.join(".config/phasewall/config.yaml"), settings);
}

#[test]
fn a_denial_names_the_cause_the_phase_and_the_way_on() {
    let world = World::new();
    world.phasewall(&["start", "bugfix", "--test", "true"]).ok();
    shell(&world, "ls; sed -i s/a/b/ src/main.rs")
        .says("Blocked in 'planning': `sed -i` edits src/main.rs, and this phase cannot write.")
        .says("Allowed: Read, Grep, Glob")
        .says("phasewall transition READY");
}

#[test]
fn tool_names_are_capabilities() {
    let world = in_phase("allowed_tools: [read, statewright_transition]");
    tools_get(&world, "pass", &["Read", "Grep", "Glob", "Agent", "TodoWrite", "CronCreate"]);
    tools_get(&world, "deny", &["Write", "Edit", "NotebookEdit", "WebFetch", "EnterWorktree", "Novel"]);
    lines_get(&world, "pass", &["grep -rn a . 2>/dev/null | head", "phasewall transition DONE"]);
    lines_get(&world, "deny", &["ls > /tmp/files.txt", "npm test"]);

    enter(&world, "allowed_tools: [Edit, LS, WebFetch, Novel]", &[]);
    tools_get(&world, "pass", &["Write", "Edit", "NotebookEdit", "Glob", "WebFetch", "Novel"]);
    tools_get(&world, "deny", &["Read", "Grep", "WebSearch"]);
    lines_get(&world, "deny", &["cat notes.txt", "touch new.txt"]);

    enter(&world, "allowed_tools: []", &[]);
    tools_get(&world, "deny", &["Read", "Write"]);
    lines_get(&world, "deny", &["ls", "phasewall status; cat notes.txt"]);
    lines_get(&world, "pass", &["phasewall status 2>/dev/null | head -3"]);
}

#[test]
fn disallowed_tools_win() {
    let world = in_phase("disallowed_tools: [Write, Task, 'mcp__db__drop*']");
    tools_get(&world, "deny", &["Write", "Edit", "NotebookEdit", "Agent", "mcp__db__drop_table"]);
    tools_get(&world, "pass", &["Read", "WebFetch", "mcp__db__query"]);
    lines_get(&world, "deny", &["touch new.txt"]);

    enter(&world, "allowed_tools: [Read, Edit, Write], disallowed_tools: [Write]", &[]);
    tools_get(&world, "pass", &["Edit"]);
    tools_get(&world, "deny", &["Write"]);
}

#[test]
fn mcp_tools_need_listing_but_for_our_own() {
    let world = in_phase("allowed_tools: [Read, mcp__docs, 'mcp__db__get_*', lookup]");
    let own = ["mcp__phasewall__get_state", "mcp__plugin_phasewall_phasewall__transition"];
    tools_get(&world, "pass", &own);
    tools_get(&world, "pass", &["mcp__docs__search", "mcp__db__get_row", "mcp__phasewall__lookup"]);
    tools_get(
        &world,
        "deny",
        &["mcp__db__drop", "mcp__files__read", "mcp__other__transition", "mcp__phasewall__write_file"],
    );
}

#[test]
fn a_scheduled_prompt_carries_no_persons_command() {
    let world = in_phase("allowed_tools: [Read]");
    let schedule =
        |prompt| world.call("CronCreate", json!({ "cron": "* * * * *", "prompt": prompt })).verdict();
    assert_eq!(schedule("/phasewall:approve"), "deny");
    assert_eq!(schedule("now run Phasewall  stop"), "deny");
    assert_eq!(schedule("check phasewall status, then stop"), "pass");
}

#[test]
fn edit_tools_are_judged_by_where_their_path_leads() {
    let world = in_phase("allowed_tools: [Read, Write], writable: ['**', '!tests/']");
    symlink("../tests/test_app.py", world.project.join("src/alias.py")).unwrap();
    symlink("../../elsewhere.txt", world.project.join("src/dangling")).unwrap();
    for path in
        ["src/new.rs", "CLAUDE.md", ".claude/notes.md", ".env", "/tmp/note.txt", "../.claude/plans/a.md"]
    {
        assert_eq!(world.judge_write(path), "pass", "{path}");
    }
    for path in [
        "tests/new.py",
        "src/../tests/a.py",
        "src/alias.py",
        "src/dangling",
        "../a.txt",
        ".claude/settings.json",
        ".git/hooks/pre-push",
        ".phasewall/config.yaml",
        "../.claude/plans/../settings.json",
    ] {
        assert_eq!(world.judge_write(path), "deny", "{path}");
    }
    enter(&world, "allowed_tools: [Read]", &[]);
    assert_eq!(world.judge_write("../.claude/plans/a.md"), "pass");
    assert_eq!(world.judge_write("../.claude/plans/../../project/notes.txt"), "deny");
}

#[test]
fn secrets_ask_and_where_nobody_is_asked_they_are_denied() {
    let world = fixture();
    assert_eq!(read(&world, ".env").verdict(), "ask");
    assert_eq!(read(&world, ".env.example").verdict(), "pass");
    assert_eq!(
        world.call("Grep", json!({ "pattern": "a", "path": world.home.join(".ssh") })).verdict(),
        "ask"
    );
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": "cat .env" }, "permission_mode": "bypassPermissions" });
    assert_eq!(world.hook("PreToolUse", call).verdict(), "deny");
}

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
    let world =
        in_phase("disallowed_commands: ['@remote', git commit --amend, npm install -g, curl, rm -rf]");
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
fn a_run_may_delete_what_it_made() {
    let world = in_phase("allowed_tools: [Write, Bash]");
    lines_get(&world, "pass", &["mkdir -p generated/deep", "mv src moved"]);
    assert_eq!(world.judge_write("drafts/a.md"), "pass");
    world.sh("mkdir -p generated/deep drafts && touch generated/deep/a drafts/a.md && mv src moved").ok();
    lines_get(&world, "pass", &["rm -rf generated drafts"]);
    lines_get(&world, "deny", &["rm -rf moved"]);
}

#[test]
fn work_that_was_moved_aside_is_not_throwaway_in_a_later_call() {
    let world = in_phase("allowed_tools: [Write, Bash]");
    let scratch = TempDir::with_prefix_in("pw-", "/tmp").unwrap();
    let aside = scratch.path().join("aside").display().to_string();
    let (away, delete) = (format!("mv src {aside}"), format!("rm -rf {aside}"));
    lines_get(&world, "pass", &[&away]);
    world.sh(&away).ok();
    lines_get(&world, "deny", &[&delete]);
    world.sh(&format!("mv {aside} src")).ok();
    lines_get(&world, "pass", &[&delete]);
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
fn a_project_and_a_home_in_the_temp_folder_are_not_scratch() {
    let root = TempDir::with_prefix_in("pw-", "/tmp").unwrap();
    let mut world = World::bare();
    world.home = root.path().canonicalize().unwrap().join("dev");
    world.project = world.home.join("project");
    world.env.insert("HOME".into(), world.home.display().to_string());
    world.write("src/main.rs", "");
    lines_get(&world, "ask", &["rm -rf src", "rm -rf ../.."]);
    enter(&world, "allowed_tools: [Read, Bash]", &[]);
    lines_get(&world, "deny", &["touch a", "touch ~/a", "mv ../.. /tmp/pw-moved", "rm -rf /tmp/pw-*"]);
    lines_get(&world, "pass", &["touch ../../a", "git status"]);
    world.phasewall(&["daemon", "stop"]).ok();
}

#[test]
fn a_write_into_a_project_is_judged_by_its_run() {
    let world = in_phase("allowed_tools: [Read, Bash]");
    let stranger = |line: &str| {
        let call = json!({ "session_id": "another", "cwd": world.home, "tool_name": "Bash", "tool_input": { "command": line } });
        world.hook("PreToolUse", call)
    };
    for line in ["touch project/a", "git -C project commit -am Fix", "cd project && make", "mv project moved"]
    {
        assert_eq!(stranger(line).verdict(), "deny", "{line}");
    }
    stranger("touch project/a").says("The run in ~/project is in 'work'");
    assert_eq!(stranger("cat project/notes.txt > a.txt; make").verdict(), "pass");
}

#[test]
fn the_last_call_is_announced_and_a_transition_outlives_it() {
    let world = in_phase("max_iterations: 3");
    assert_eq!(shell(&world, "ls").stdout, "");
    shell(&world, "ls").says("1 of this phase's 3 tool calls remain");
    lines_get(&world, "pass", &["phasewall status", "ls"]);
    assert_eq!(
        shell(&world, "ls").says("used all of its 3 tool calls").says("transition DONE").verdict(),
        "deny"
    );
    lines_get(&world, "pass", &["phasewall transition DONE"]);
    tools_get(&world, "pass", &["TodoWrite", "mcp__phasewall__get_state"]);
}

#[test]
fn edits_are_limited_in_size_and_in_files() {
    let world = in_phase("max_edit_lines: 2, max_files_per_state: 2, shell_edits: true");
    let write = |content| {
        world.call("Write", json!({ "file_path": world.project.join("a.txt"), "content": content }))
    };
    assert_eq!(write("1\n2\n3\n").says("changes 3 lines").verdict(), "deny");
    assert_eq!(write("1\n2\n").verdict(), "pass");
    lines_get(
        &world,
        "deny",
        &[
            "cat > a.txt <<E\n1\n2\n3\nE",
            r"printf '1\n2\n3\n' > a.txt",
            "cp notes.txt data.csv",
            "sed -i 1d src/*.rs",
        ],
    );
    lines_get(
        &world,
        "pass",
        &["cat > b.txt <<E\n1\n2\nE", "echo a >> ./src/../a.txt", "seq 9 > /tmp/nine", "mkdir docs"],
    );
    assert_eq!(world.judge_write("c.txt"), "deny");
}

#[test]
fn a_context_budget_warns_and_then_binds() {
    let world = in_phase("context_budget_bytes: 1000");
    let result = |bytes| {
        let fields = json!({ "tool_name": "Bash", "tool_input": { "command": "ls" }, "tool_response": "x".repeat(bytes) });
        world.hook("PostToolUse", fields).ok();
    };
    result(930);
    assert_eq!(shell(&world, "ls").says("of this phase's 1000 bytes").verdict(), "pass");
    result(100);
    lines_get(&world, "deny", &["ls"]);
}

#[test]
fn reading_an_unchanged_file_again_draws_a_notice_and_under_a_budget_a_denial() {
    for (rules, fifth) in [("allowed_tools: [Read]", "pass"), ("context_budget_bytes: 100000", "deny")] {
        let world = in_phase(rules);
        assert_eq!([(); 2].map(|()| read(&world, "notes.txt").stdout), ["", ""]);
        read(&world, "notes.txt").says("notes.txt 2 times");
        read(&world, "notes.txt");
        assert_eq!(read(&world, "notes.txt").verdict(), fifth);
        world.write("notes.txt", "changed\n");
        assert_eq!(read(&world, "notes.txt").stdout, "");
    }
}

#[test]
fn blocked_variables_cannot_be_read_by_any_spelling() {
    let world = in_phase("blocked_env: [PROD_URL, 'AWS_*']");
    lines_get(
        &world,
        "deny",
        &[
            "echo $PROD_URL",
            "echo ${PROD_URL:-}",
            "printenv PROD_URL",
            "echo $AWS_REGION",
            "env | grep PROD",
            "set",
            "cat /proc/self/environ",
            "strings /proc/*/env*",
            "python3 -c 'import os; print(os.environ[\"PROD_URL\"])'",
        ],
    );
    lines_get(
        &world,
        "pass",
        &["echo $HOME $PROD_URL_DOCS", "grep -rn PROD_URL src", "printenv HOME", "env A=1 make"],
    );
    assert_eq!(read(&world, "/proc/self/environ").verdict(), "deny");
}

#[test]
fn settings_add_programs_bans_secrets_and_folders() {
    let world = fixture();
    set(
        &world,
        "read_only_commands: [bd list]\nforbidden_commands: [terraform apply]\nsecret_paths: [vault/, ~/tokens]\nwritable_folders: [~/notes]\n",
    );
    world.write("vault/db.txt", "");
    lines_get(&world, "deny", &["terraform -chdir=infra apply"]);
    enter(&world, "allowed_tools: [Read, Bash]", &[]);
    lines_get(&world, "pass", &["bd list --json", "echo a > ~/notes/a.md"]);
    lines_get(&world, "deny", &["bd close 1", "bd list > out.txt", "rm -rf ~/notes/old"]);
    lines_get(&world, "ask", &["cat vault/db.txt", "grep -r a vault", "cat ~/tokens"]);
}

#[test]
fn auto_approve_spares_the_prompt_for_reads_inside_the_project() {
    let world = fixture();
    lines_get(&world, "pass", &["cat notes.txt"]);
    set(&world, "auto_approve: true");
    lines_get(&world, "allow", &["cat notes.txt 2>/dev/null | wc -l", "git status"]);
    lines_get(
        &world,
        "pass",
        &["cat /etc/hosts", "ls ~", "curl https://example.com", "echo $TOKEN", "ls > /tmp/a", "make"],
    );
    assert_eq!(
        [read(&world, "notes.txt"), read(&world, "/etc/hosts")].map(|ran| ran.verdict()),
        ["allow", "pass"]
    );
}

#[test]
fn a_projects_settings_loosen_only_while_they_are_trusted() {
    let world = in_phase("allowed_tools: [Read, Bash]");
    world.write(".phasewall/config.yaml", "read_only_commands: [mytool]\nforbidden_commands: [whoami]\n");
    lines_get(&world, "deny", &["mytool", "whoami"]);
    world.phasewall(&["check", "--workflow", "review", "ls"]).says("once you run `phasewall trust`");
    world.phasewall(&["trust"]).ok();
    lines_get(&world, "pass", &["mytool"]);
    world.write(".phasewall/config.yaml", "read_only_commands: [mytool, make]\n");
    lines_get(&world, "deny", &["mytool"]);
}

#[test]
fn broken_settings_fail_closed_and_name_the_cause() {
    let world = fixture();
    set(&world, "forbiden_commands: [make]");
    assert_eq!(shell(&world, "ls").says("Did you mean `forbidden_commands`?").verdict(), "deny");
}

#[test]
fn check_marks_the_cause_and_says_what_would_let_it_pass() {
    let world = in_phase("allowed_tools: [Read, Bash]");
    let checked = world.phasewall(&["check", "echo '\x1b[2J' > notes.txt"]).exits(1);
    let checked = checked.says("deny[read-only-phase]").says("`>` writes notes.txt").says("Add `Edit`");
    let lines: Vec<&str> = checked.stdout.lines().collect();
    let shown = lines.iter().position(|line| line.contains(r"echo '\u{1b}[2J'")).unwrap();
    assert_eq!(lines[shown].find('>'), lines[shown + 1].find('^'), "{}", checked.stdout);

    let json = world
        .phasewall(&["check", "--json", "--workflow", "bugfix", "--phase", "implementing", "touch a"])
        .ok()
        .json();
    assert_eq!([&json["verdict"], &json["code"]], [&json!("pass"), &Value::Null]);
    world.phasewall(&["check", "cat .env"]).ok().says("ask[secret]");
    world.phasewall(&["check", "--workflow", "bugfix", "--phase", "plan", "ls"]).exits(2).says("planning");
}

#[test]
fn the_manual_has_a_row_for_each_code_and_no_other() {
    let manual = include_str!("../../docs/policy.md").split_once("## Codes").unwrap().1;
    let rows = manual.lines().take_while(|line| !line.starts_with("## "));
    let documented: Vec<&str> = rows.filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    assert_eq!(documented, Code::ALL.iter().map(|code| code.as_str()).collect::<Vec<_>>());
}
