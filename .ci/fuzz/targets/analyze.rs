//! Any text is analysed without a crash or a hang, and the result points into that text.

#![no_main]

use libfuzzer_sys::fuzz_target;
use phasewall_parsers::{Surroundings, analyze};

/// A machine on which every path without a dot is a folder.
struct Imagined;

impl Surroundings for Imagined {
    fn cwd(&self) -> &str {
        "/home/dev/project"
    }

    fn variable(&self, name: &str) -> Option<String> {
        (name == "HOME").then(|| "/home/dev".to_owned())
    }

    fn exists(&self, path: &str) -> bool {
        !path.contains("missing")
    }

    fn is_folder(&self, path: &str) -> bool {
        self.exists(path) && !path.contains('.')
    }

    fn entries(&self, folder: &str) -> Option<Vec<String>> {
        let name = if folder.starts_with("/tmp") { "-i" } else { "notes.txt" };
        self.is_folder(folder).then(|| vec![name.to_owned()])
    }

    fn git_alias(&self, _folder: &str, name: &str) -> Option<String> {
        (name == "again").then(|| "!git again".to_owned())
    }

    fn git_branch(&self, _folder: &str) -> Option<String> {
        Some("main".to_owned())
    }
}

fuzz_target!(|line: &str| {
    for (index, command) in analyze(line, &Imagined).commands.iter().enumerate() {
        assert!(command.within.is_none_or(|within| within.parent < index));
        for span in command.effects.iter().map(|effect| effect.span).chain([command.span]) {
            assert!(line.get(span.start..span.end).is_some(), "{span:?} is not a part of the line");
        }
    }
});
