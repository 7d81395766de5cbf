//! What the user's and a project's settings change.

use super::{in_phase, lines_get, read, shell};
use crate::corpus::{enter, fixture};

#[test]
fn settings_add_programs_bans_secrets_and_folders() {
    let world = fixture();
    world.configure("read_only_commands: [bd list]\nforbidden_commands: [terraform apply]\nsecret_paths: [vault/, ~/tokens]\nwritable_folders: [~/notes]\n",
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
    world.configure("auto_approve: true");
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
    world.configure("forbiden_commands: [make]");
    assert_eq!(shell(&world, "ls").says("Did you mean `forbidden_commands`?").verdict(), "deny");
}
