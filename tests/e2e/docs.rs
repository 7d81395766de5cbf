//! The examples in the manual are true.

use std::fs;
use std::path::{Path, PathBuf};

use crate::world::World;

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files =
        [root.to_owned(), root.join("docs")].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let pages = files
        .map(|file| file.unwrap().path())
        .filter(|file| file.extension().is_some_and(|kind| kind == "md"));
    pages.map(|file| (file.clone(), fs::read_to_string(file).unwrap())).collect()
}

fn blocks(language: &str) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for (page, text) in pages() {
        let starts = text.split(&format!("```{language}\n")).skip(1).map(str::to_owned).collect::<Vec<_>>();
        found.extend(starts.iter().map(|rest| (page.clone(), rest.split("```").next().unwrap().to_owned())));
    }
    assert!(!found.is_empty());
    found
}

/// `...` stands for any text, lines included.
fn fits(shown: &str, printed: &str) -> bool {
    let shown = shown.replace("\n...\n", "\n...").replace("...\n...", "...");
    let mut parts = shown
        .strip_prefix("...\n")
        .map_or(shown.clone(), |rest| format!("...{rest}"))
        .split("...")
        .map(str::to_owned)
        .collect::<Vec<_>>();
    let first = parts.remove(0);
    let Some(mut rest) = printed.strip_prefix(&first) else { return false };
    let Some(last) = parts.pop() else { return rest.is_empty() };
    for part in parts {
        let Some((_, after)) = rest.split_once(&part) else { return false };
        rest = after;
    }
    rest.ends_with(&last)
}

#[test]
fn each_session_prints_what_it_shows() {
    assert!(
        fits("a\n...\nc ...\n", "a\nb\nc d\n") && !fits("a\n...\nc\n", "a\nb\n") && !fits("a\n", "a\nb\n")
    );
    for (page, block) in blocks("console") {
        let mut world = World::new();
        // `install` and `doctor` would otherwise find the clients that this machine happens to have.
        world.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", crate::world::binaries().display()));
        for step in format!("\n{block}").split("\n$ ").skip(1) {
            let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
            let printed = world.sh(&format!("{{ {line}; }} 2>&1")).stdout;
            let shown = format!("{}\n", shown.trim_end());
            assert!(
                fits(&shown, &format!("{}\n", printed.trim_end())),
                "{page:?}: `{line}` printed\n{printed}"
            );
        }
    }
}

#[test]
fn each_workflow_is_valid() {
    let world = World::bare();
    for (_, block) in blocks("yaml").iter().filter(|(_, block)| block.starts_with("id:")) {
        world.write("example.yaml", block);
        world.phasewall(&["validate", "example.yaml"]).ok();
    }
}

#[test]
fn each_link_leads_to_a_file() {
    for (page, text) in pages() {
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(page.with_file_name(target).exists() || target.is_empty(), "{page:?} links to {target}");
        }
    }
}

#[test]
fn the_demo_plays_to_its_end_and_touches_no_setting() {
    let world = World::bare();
    world
        .phasewall(&["demo"])
        .ok()
        .says("Blocked in 'planning'")
        .says("Moved from 'testing' to 'completed'.");
    assert_eq!(
        world.sh("ls -A ~ .").stdout,
        format!(".:\n\n{}:\n.gitconfig\nproject\n", world.home.display())
    );
}
