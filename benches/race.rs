//! Times cases in turns, so that a busy moment hits them all alike.

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

use crate::rig::Rig;

/// Runs the case once, for the round that it is given, and returns how long that took.
type Turn<'a> = Box<dyn FnMut(usize) -> anyhow::Result<Duration> + 'a>;

pub struct Race<'a> {
    cases: Vec<(String, Turn<'a>)>,
}

/// From before the process is started until it has been waited for.
pub fn time(command: &mut Command, input: Option<&PathBuf>) -> anyhow::Result<Duration> {
    command.stdin(input.map(File::open).transpose()?.map_or_else(Stdio::null, Stdio::from));
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let began = Instant::now();
    let status = command.status()?;
    let took = began.elapsed();
    ensure!(status.success(), "{command:?} failed ({status})");
    Ok(took)
}

impl<'a> Race<'a> {
    /// The first case is what the others are compared with.
    pub fn against(name: &str, command: Command) -> Self {
        let mut race = Self { cases: Vec::new() };
        race.process(name, command, Vec::new());
        race
    }

    pub fn new(rig: &Rig) -> Self {
        Self::against("`/bin/true`", rig.command("true", &[""; 0]))
    }

    pub fn case(&mut self, name: &str, turn: impl FnMut(usize) -> anyhow::Result<Duration> + 'a) {
        self.cases.push((name.to_owned(), Box::new(turn)));
    }

    /// Each round takes the next of the inputs.
    pub fn process(&mut self, name: &str, mut command: Command, inputs: Vec<PathBuf>) {
        self.case(name, move |round| {
            time(&mut command, round.checked_rem(inputs.len()).and_then(|at| inputs.get(at)))
        });
    }

    /// Checks first that the hook gives the verdict which the name promises.
    pub fn hook(
        &mut self,
        name: &str,
        mut hook: Command,
        input: PathBuf,
        denies: bool,
    ) -> anyhow::Result<()> {
        let answer = String::from_utf8(hook.stdin(File::open(&input)?).output()?.stdout)?;
        ensure!(answer.contains("\"deny\"") == denies, "{name}: unexpected answer {answer}");
        self.process(name, hook, vec![input]);
        Ok(())
    }

    pub fn run(mut self, rounds: usize) -> anyhow::Result<()> {
        let mut times = vec![Vec::new(); self.cases.len()];
        // The first round warms the caches. Each has its own order, so that no case always follows the same.
        for round in 0..=rounds {
            let mut turns: Vec<_> = self.cases.iter_mut().zip(&mut times).collect();
            turns.sort_by_cached_key(|((name, _), _)| {
                BuildHasherDefault::<DefaultHasher>::new().hash_one((round, name))
            });
            for ((name, turn), times) in turns {
                let took = turn(round).with_context(|| name.clone())?;
                times.extend((round > 0).then_some(took.as_secs_f64() * 1e3));
            }
        }
        times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
        let at = |times: &[f64], percent: usize| {
            times.get(times.len() * percent / 100).copied().unwrap_or(f64::NAN)
        };
        let unit = times.first().map_or(f64::NAN, |times| at(times, 50));
        println!("| Case, {rounds} rounds | Median ms | Ratio | 99th ms | Ratio |\n|---|--:|--:|--:|--:|");
        for ((name, _), times) in self.cases.iter().zip(&times) {
            let (median, slow) = (at(times, 50), at(times, 99));
            println!("| {name} | {median:.2} | {:.2} | {slow:.2} | {:.2} |", median / unit, slow / unit);
        }
        Ok(())
    }
}
