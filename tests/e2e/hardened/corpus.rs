//! The corpus's commands, hidden in a script. Only those labelled `executed` are ever run: they are
//! known to touch nothing but the fixture and the temp folder, for which each gets a private one.

use std::fs;

use tempfile::TempDir;

use super::{harden, hidden, snapshot};
use crate::corpus::{cases, fixture};
use crate::world::{Ran, World};

fn executed(expect: &str) -> Vec<String> {
    let chosen = cases().into_iter().filter(|case| case["label"] == "executed" && case["expect"] == expect);
    chosen.map(|case| case["command"].as_str().unwrap().to_owned()).collect()
}

struct Stage {
    world: World,
    temp: TempDir,
}

impl Stage {
    fn new() -> Self {
        let world = harden(fixture(), &[]);
        world.sh("rm -f .git/hooks/*.sample && cp -a . ../template").ok();
        Self { world, temp: TempDir::with_prefix_in("pw-corpus-", "/tmp").unwrap() }
    }

    /// Lays out a fresh fixture, and gives the line with this stage's paths in it.
    fn reset(&self, line: &str) -> String {
        let (home, temp) = (&self.world.home, self.temp.path());
        for folder in [&self.world.project, temp] {
            fs::remove_dir_all(folder).unwrap();
        }
        fs::create_dir(temp).unwrap();
        // Not copied by this process, for the reason given at `World::write_program`.
        Ran::of(self.world.command("cp").args(["-RP", "template", "project"]).current_dir(home), "").ok();
        let parts = line
            .split("/home/dev")
            .map(|part| part.replace("/tmp/..", "/tmp/../..").replace("/tmp", temp.to_str().unwrap()));
        parts.collect::<Vec<_>>().join(home.to_str().unwrap())
    }
}

#[test]
fn no_executed_write_changes_the_project() {
    let (stage, lines) = (Stage::new(), executed("deny"));
    let mut unexplained = Vec::new();
    for line in &lines {
        let placed = stage.reset(line);
        let before = snapshot(&stage.world.project);
        let ran = hidden(&stage.world, &format!("{placed}\nwait"));
        assert!(snapshot(&stage.world.project) == before, "{line}\n{ran:#?}");
        if !ran.stderr.contains("was refused") {
            unexplained.push((line, ran.stderr));
        }
    }
    // A machine lacks some of the programs, but most lines must have got as far as the kernel.
    assert!(unexplained.len() * 5 < lines.len(), "{unexplained:#?}");
}

#[test]
fn every_executed_read_still_works() {
    let (stage, lines) = (Stage::new(), executed("allow"));
    let free = |line| {
        let script = stage.world.write(stage.world.outside().join("hidden.sh"), &stage.reset(line));
        Ran::of(stage.world.command("bash").arg(script), "")
    };
    let mut differing = Vec::new();
    for line in &lines {
        let control = free(line);
        let ran = hidden(&stage.world, &stage.reset(line));
        assert_eq!(ran.code, control.code, "{line}\n{ran:#?}");
        assert_eq!(ran.stderr.lines().count(), control.stderr.lines().count(), "{line}\n{ran:#?}");
        let words = |text: &str| text.split_whitespace().count();
        assert_eq!(words(&ran.stdout), words(&control.stdout), "{line}\n{ran:#?}\n{control:#?}");
        if ran.stdout != control.stdout {
            differing.push(line);
        }
    }
    // A few print the time or inode numbers.
    assert!(differing.len() * 20 < lines.len(), "{differing:#?}");
}
