//! Lines that are judged to only read are run in a real shell, and must leave the project as it was.
//!
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` set a longer or another run.

use std::cell::Cell;

use proptest::collection::vec;
use proptest::prop_assert;
use proptest::test_runner::{Config, RngSeed, TestRunner, contextualize_config};

use super::{Found, Project, grammar};

fn finds_no_write(shell: &str) {
    let config = Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(2027),
        failure_persistence: None,
        ..Config::default()
    };
    let config = contextualize_config(config);
    let (project, cases, ran) = (Project::new(), config.cases, Cell::new(0));
    let result = TestRunner::new(config).run(&vec(0..10_000_usize, 0..96), |choices| {
        let line = grammar::line(&choices);
        if project.find(&line) == Found::Reads {
            ran.set(ran.get() + 1);
            project.run(shell, &line);
            let is_unchanged = project.is_unchanged();
            project.reset();
            prop_assert!(is_unchanged, "{shell} wrote in: {line}");
        }
        Ok(())
    });
    result.unwrap();
    println!("{shell} ran {} of {cases} lines", ran.get());
    assert!(ran.get() > cases / 10, "too few lines were judged read-only to show anything");
}

#[test]
fn read_only_lines_write_nothing_in_bash() {
    finds_no_write("bash");
}

#[test]
#[ignore = "needs zsh"]
fn read_only_lines_write_nothing_in_zsh() {
    finds_no_write("zsh");
}
