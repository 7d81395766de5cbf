//! A cold daemon, many agents, and large workflows, repositories and logs.

use std::time::Instant;
use std::{fs, thread};

use anyhow::anyhow;
use serde_json::json;

use crate::Options;
use crate::calls::READ_LINE;
use crate::race::{Race, time};
use crate::rig::Rig;

const AGENTS: usize = 64;
const STATES: usize = 500;
const FILES: usize = 100_000;
const ENTRIES: u32 = 1_000_000;

pub fn cold_daemon(options: &Options) -> anyhow::Result<()> {
    let rig = Rig::in_phase(options, "planning", &[])?;
    println!("The idle daemon holds {:.1} MB.\n", rig.daemon_megabytes()?);
    let input = rig.shell_call(READ_LINE)?;
    let mut race = Race::new(&rig);
    race.case("the first call, with no daemon", |_| {
        rig.run("phasewall", &["daemon", "stop"])?;
        time(&mut rig.hook("claude"), Some(&input))
    });
    race.run(options.rounds / 10)
}

/// The time until all of them have their verdicts, beside as many empty programs.
pub fn many_agents(options: &Options) -> anyhow::Result<()> {
    let rig = Rig::in_phase(options, "planning", &[])?;
    let call = |agent| json!({ "session_id": format!("agent-{agent}"), "tool_name": "Bash", "tool_input": { "command": READ_LINE } });
    let inputs =
        (0..AGENTS).map(|agent| rig.payload("PreToolUse", call(agent))).collect::<Result<Vec<_>, _>>()?;
    let at_once = |program| {
        let began = Instant::now();
        thread::scope(|scope| {
            let rig = &rig;
            let start =
                |input| scope.spawn(move || time(&mut rig.command(program, &["claude"]), Some(input)));
            let agents: Vec<_> = inputs.iter().map(start).collect();
            agents
                .into_iter()
                .try_for_each(|agent| agent.join().map_err(|_| anyhow!("an agent panicked"))?.map(drop))
        })?;
        Ok(began.elapsed())
    };
    let mut race = Race::new(&rig);
    race.case(&format!("{AGENTS} of `/bin/true` at once"), |_| at_once("true"));
    race.case(&format!("{AGENTS} hooks at once"), |_| at_once("phasewall-hook"));
    race.run(options.rounds / 20)
}

pub fn big_workflow_and_repository(options: &Options) -> anyhow::Result<()> {
    let long = Rig::new(options)?;
    let state = |at| {
        format!("  s{at}:\n    allowed_tools: [Read, Bash]\n    on: {{NEXT: s{}, AGAIN: s{at}}}\n", at + 1)
    };
    let states: String = (0..STATES).map(state).collect();
    fs::write(
        long.home.join("long.yaml"),
        format!("id: long\ninitial: s0\nstates:\n{states}  s{STATES}: {{type: final}}\n"),
    )?;
    long.run("phasewall", &["start", "../long.yaml"])?;

    let wide = Rig::new(options)?;
    for file in 0..FILES {
        let folder = wide.project.join(format!("src/d{}", file / 100));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("f{file}.rs")), "")?;
    }
    wide.run("git", &["add", "--all"])?;
    wide.run("phasewall", &["start", "../bench.yaml"])?;
    wide.run("phasewall", &["force", "editing"])?;
    let hardened = Rig::in_phase(options, "editing", &["--hardened"])?;
    hardened.run("cp", &["-alf", &wide.project.join("src").to_string_lossy(), "."])?;

    let mut race = Race::new(&long);
    race.hook("500 states: a verdict", long.hook("claude"), long.shell_call(READ_LINE)?, false)?;
    for arguments in [["transition", "AGAIN"], ["validate", "../long.yaml"], ["start", "../long.yaml"]] {
        race.process(
            &format!("500 states: `{}`", arguments[0]),
            long.command("phasewall", &arguments),
            Vec::new(),
        );
    }
    for (line, denies) in
        [(READ_LINE, false), ("wc -l src/*/*.rs", false), ("rm -rf target", false), ("rm -rf src", true)]
    {
        let name = if line == READ_LINE { "grep -r" } else { line };
        race.hook(
            &format!("100,000 files: a verdict on `{name}`"),
            wide.hook("claude"),
            wide.shell_call(line)?,
            denies,
        )?;
    }
    race.process(
        "100,000 files: a hardened launch",
        hardened.command("phasewall-sh", &["-c", "true"]),
        Vec::new(),
    );
    race.run(options.rounds / 20)
}

/// The entries are put in directly, so their hashes are not a chain.
pub fn long_log(options: &Options) -> anyhow::Result<()> {
    let (short, long) = (Rig::in_phase(options, "planning", &[])?, Rig::in_phase(options, "planning", &[])?);
    long.run("phasewall", &["daemon", "stop"])?;
    rusqlite::Connection::open(long.home.join(".local/state/phasewall/phasewall.db"))?.execute_batch(&format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ENTRIES})
         INSERT INTO log (time, kind, run, phase, tool, command, verdict, hash)
         SELECT (SELECT max(time) FROM log WHERE id < 3), 'call', 1, 'planning', 'Bash', 'cat file' || i, 'pass', hex(randomblob(32)) FROM n;
         UPDATE log_ends SET (last_id, last_hash) = (SELECT id, hash FROM log ORDER BY id DESC LIMIT 1);"
    ))?;
    let mut race = Race::new(&short);
    for (name, rig) in [("a new log", &short), ("a million entries", &long)] {
        race.hook(&format!("{name}: a verdict"), rig.hook("claude"), rig.shell_call(READ_LINE)?, false)?;
        race.process(&format!("{name}: `log`"), rig.command("phasewall", &["log"]), Vec::new());
    }
    race.run(options.rounds / 5)?;
    println!("\nWith a million entries the daemon holds {:.1} MB.", long.daemon_megabytes()?);
    Ok(())
}
