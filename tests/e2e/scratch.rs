//! Random games with links, moves and copies in scratch. Each line that a read-only phase passes is run
//! in real bash, and must leave the project as it was.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::corpus::enter;
use crate::world::World;

const GAMES: usize = 60;
const LINES_IN_A_GAME: usize = 6;

/// `P` becomes a path in scratch, and `T` something to link to.
const MOVES: &[&str] = &[
    "ln -s T P",
    "ln -s T P",
    "ln -sf T P",
    "ln -sfn T P",
    "ln -sr T P",
    "ln T P",
    "cp -s T P",
    "cp -rs T P",
    "cp -rl T P",
    "cp -a P P",
    "cp -r P P",
    "cp /etc/hosts P",
    "mv P P",
    "mv -T P P",
    "mkdir -p P",
    "echo x > P",
    "echo x >> P",
    "echo x | tee P",
    "touch P",
    "chmod 700 P",
    "rm -f P",
];
const NAMES: &[&str] = &[
    "a",
    "a",
    "b",
    "b",
    "a/b",
    "b/a",
    "a/",
    "b/.",
    "?",
    "*/*",
    "a/notes.txt",
    "b/main.rs",
    "notes.txt",
    ".",
];
const TARGETS: &[&str] =
    &["~/project", "~/project/src", "~/project/notes.txt", "~/project/new", "a", "b", "../a", "../b"];

struct Dice(u64);

impl Dice {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        choices[(self.0 >> 33) as usize % choices.len()]
    }

    fn command(&mut self) -> String {
        let words = self.pick(MOVES).split(' ').map(|word| match word {
            "P" => self.pick(NAMES),
            "T" => self.pick(TARGETS),
            word => word,
        });
        words.collect::<Vec<_>>().join(" ")
    }
}

fn snapshot(path: &Path, found: &mut BTreeMap<PathBuf, (u32, u64, i64, Vec<u8>)>) {
    let metadata = path.symlink_metadata().unwrap();
    let facts =
        (metadata.mode(), metadata.nlink(), metadata.mtime_nsec(), fs::read(path).unwrap_or_default());
    found.insert(path.to_owned(), facts);
    for entry in fs::read_dir(path).into_iter().flatten().filter(|_| metadata.is_dir()) {
        snapshot(&entry.unwrap().path(), found);
    }
}

#[test]
fn no_game_in_scratch_changes_the_project() {
    let world = World::bare();
    world.write("notes.txt", "alpha\n");
    world.write("src/main.rs", "fn main() {}\n");
    enter(&world, "allowed_tools: [Read, Bash]", &[]);
    let project = || {
        let mut found = BTreeMap::new();
        snapshot(&world.project, &mut found);
        found
    };
    let (before, mut dice, mut passed) = (project(), Dice(2027), 0);
    for _ in 0..GAMES {
        let scratch = TempDir::with_prefix_in("pw-game-", "/tmp").unwrap();
        // Deep enough that no chain of `..` leaves what is thrown away.
        let board = scratch.path().join("1/2/3/4/5/6");
        fs::create_dir_all(&board).unwrap();
        let mut played = Vec::new();
        for _ in 0..LINES_IN_A_GAME {
            let commands = [(); 3].map(|()| dice.command()).join("; ");
            let line = format!("cd {} && {{ {commands}; }}", board.display());
            if world.judge_line(&line) == "pass" {
                world.sh(&line);
                played.push(commands);
                assert!(project() == before, "the project changed after {played:#?}");
            }
        }
        passed += played.len();
    }
    assert!(passed > GAMES * LINES_IN_A_GAME / 4, "only {passed} lines passed, so little was tried");
}
