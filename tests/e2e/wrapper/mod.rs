//! `phasewall-sh` and `phasewall exec`.

mod exec;
mod judging;
mod parity;
#[cfg(target_os = "linux")]
mod terminal;

use crate::world::{Ran, World};

/// A world whose `bugfix` run is in `phase`.
fn world_in(phase: &str) -> World {
    let world = World::new();
    world.phasewall(&["start", "bugfix", "--test", "true"]).ok();
    force(&world, phase);
    world
}

fn force(world: &World, phase: &str) {
    if world.phase() != phase {
        world.phasewall(&["force", phase]).ok();
    }
}

fn wrapper(world: &World, arguments: &[&str], stdin: &str) -> Ran {
    Ran::of(world.command("phasewall-sh").args(arguments), stdin)
}

#[track_caller]
fn assert_unchanged(world: &World) {
    assert_eq!(world.sh("git status --porcelain").ok().stdout, "");
}
