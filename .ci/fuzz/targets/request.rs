//! Any bytes on the socket are decoded or refused, and a call in them is judged and redacted, without a crash.

#![no_main]

use std::path::{Path, PathBuf};

use libfuzzer_sys::fuzz_target;
use phasewall_protocol::{Judge, Request};
use phasewall_workflows::policy::{self, Phase, Places, Situation};
use phasewall_workflows::{Facts, FileKind};

/// A machine on which every name with a dot is a file.
struct Imagined;

impl Facts for Imagined {
    fn kind(&self, path: &Path) -> Option<FileKind> {
        Some(if path.extension().is_some() { FileKind::File } else { FileKind::Folder })
    }

    fn link_target(&self, _: &Path) -> Option<PathBuf> {
        None
    }

    fn entries(&self, _: &Path) -> Option<Vec<String>> {
        Some(vec!["notes.txt".to_owned()])
    }

    fn text(&self, _: &Path) -> Option<String> {
        None
    }

    fn holds_tracked_files(&self, _: &Path) -> bool {
        false
    }
}

fuzz_target!(|line: &[u8]| {
    phasewall_daemon::audit::redacted([Some(String::from_utf8_lossy(line).into_owned())]);
    let Ok(Request::Judge(Judge { caller, call, .. })) = phasewall_daemon::decode(line) else { return };
    let (rules, projects, classes) = (Default::default(), ["/home/dev/project".into()], Default::default());
    let situation = Situation {
        phase: Some(Phase::fresh("any", &rules, &projects, &classes)),
        neighbours: Vec::new(),
        settings: &Default::default(),
        places: &Places { home: "/home/dev".into(), scratch: vec!["/tmp".into()], ..Places::default() },
        traits: &caller.traits,
    };
    policy::judge(&call, &situation, &Imagined);
});
