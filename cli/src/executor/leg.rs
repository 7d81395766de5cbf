//! One launch of the host: starts it on the phase's route, follows it, and ends it at the boundary.

use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{env, iter};

use anyhow::{Context, bail};
use phasewall_hosts::AGENT_VARIABLE;
use phasewall_hosts::install::Site;
use phasewall_hosts::launch::{Launch, Launcher, Reader, Sign};
use phasewall_protocol::{Leg, RUN_VARIABLE, Spend, Tokens, Usage};
use rustix::process::Signal;
use tokio::time::{Instant, sleep_until};

use super::child::{Child, Heard};
use super::progress::Event;
use super::routing::{self, Choice};
use super::{Ending, Executor, News, later};
use crate::here;

/// For a host that ends its own turn, whose other tools may still be running.
const TIME_TO_END: Duration = Duration::from_secs(20);
/// For a host whose hook holds it still, to record the answer that it has just had.
const TIME_TO_RECORD: Duration = Duration::from_millis(400);
const TIME_TO_REPORT: Duration = Duration::from_secs(180);
const TIME_TO_EXIT: Duration = Duration::from_secs(3);
const LOG_INTERVAL: Duration = Duration::from_millis(250);

/// A host that had to be interrupted records the call before as aborted by the user.
const HANDOVER: &str = "phasewall restarted your client because the workflow moved on. The user did not interrupt \
    you: a transition whose result reads as aborted went through, so do not send it again.";

struct Flight {
    leg: Leg,
    child: Child,
    reader: Box<dyn Reader>,
    /// The model that was asked for, for a host whose answers do not name theirs.
    model: Option<String>,
    /// The conversation, once the host has named it.
    session: Option<String>,
    /// The phase in which the model was last asked, and so the one that its answer is booked to.
    asked_in: String,
    /// When the host gets its next signal, once it should end.
    alarm: Option<(Instant, Signal)>,
    ending: Option<Ending>,
    error: Option<String>,
}

impl Flight {
    fn end_within(&mut self, grace: Duration) {
        if self.alarm.is_none_or(|(at, signal)| signal == Signal::INT && later(grace) < at) {
            self.alarm = Some((later(grace), Signal::INT));
        }
    }

    fn cut_short(&mut self, ending: Ending) {
        self.ending.get_or_insert(ending);
        self.end_within(Duration::ZERO);
    }
}

impl Executor {
    /// Gives an ending if the executor must not go on.
    pub(super) async fn run_leg(&mut self) -> anyhow::Result<Option<Ending>> {
        let launcher = self.host.launcher().context("this host cannot be launched")?;
        let files = tempfile::tempdir_in(self.client.folders().state.join("jobs"))?;
        let mut flight = self.launch(launcher, &here::users_site()?, files.path())?;
        let (mut heard_at, mut log_due) = (Instant::now(), later(LOG_INTERVAL));
        let status = loop {
            let silence_ends = heard_at + self.limits.silence.min(Duration::from_hours(24));
            let watching = flight.ending.is_none();
            tokio::select! {
                // Output first: an answer is printed before the transition that it causes.
                biased;
                heard = flight.child.hear() => match heard? {
                    Heard::Exit(status) => break status,
                    Heard::Line(line) => {
                        heard_at = Instant::now();
                        self.read(&mut flight, line)?;
                    }
                },
                news = self.news.recv() => match news.context("the daemon's events have ended")? {
                    News::Interrupt => flight.cut_short(Ending::Interrupted),
                    News::Typed(_) => {}
                    News::Run(run) => {
                        self.catch_up(&mut flight)?;
                        self.learn((*run)?);
                        if !self.run.status.is_in_force() {
                            flight.end_within(Duration::ZERO);
                        } else if flight.leg.is_over(&self.run) {
                            flight.end_within(if launcher.ends_turn_when_told() { TIME_TO_END } else { TIME_TO_RECORD });
                        } else if self.is_over() {
                            flight.end_within(TIME_TO_REPORT);
                        }
                        if !launcher.reports_after_tools() && !flight.leg.is_over(&self.run) {
                            flight.asked_in.clone_from(&self.run.phase);
                        }
                    }
                },
                () = sleep_until(flight.alarm.map_or(heard_at, |(at, _)| at)), if flight.alarm.is_some() => {
                    flight.alarm.iter().for_each(|(_, signal)| flight.child.signal(*signal));
                    flight.alarm = Some((later(TIME_TO_EXIT), Signal::KILL));
                }
                () = sleep_until(silence_ends), if watching => {
                    let (host, silence) = (self.host.name(), self.limits.silence);
                    flight.cut_short(Ending::Broken(format!("{host} seems to hang: it printed nothing for {silence:?} (--max-silence)")));
                }
                () = sleep_until(self.deadline), if watching => {}
                () = sleep_until(log_due) => {
                    self.tell_news();
                    log_due = later(LOG_INTERVAL);
                }
            }
            if let Some(ending) = self.limit_reached() {
                flight.cut_short(ending);
            }
        };
        self.catch_up(&mut flight)?;
        self.refresh()?;
        if !launcher.ends_turn_when_told() && flight.leg.is_over(&self.run) {
            self.notes.push(HANDOVER.into());
        }
        let expected = flight.alarm.is_some()
            || flight.leg.is_over(&self.run)
            || status.success() && flight.error.is_none();
        let crash = (!expected).then(|| Ending::Broken(self.crash(&flight, status)));
        Ok(flight.ending.take().or(crash))
    }

    fn launch(&mut self, launcher: &dyn Launcher, site: &Site, folder: &Path) -> anyhow::Result<Flight> {
        let fallback = Choice { model: self.job.model.clone(), effort: self.job.effort.clone() };
        let names = self.settings.models.get(self.host.name());
        let Choice { model, effort } =
            routing::choose(&self.run.route, fallback, launcher, names, routing::answers);
        if let Some(flag) = model.iter().chain(&effort).find(|value| value.starts_with('-')) {
            bail!("'{flag}' is not the name of a model or an effort");
        }
        let launch = Launch {
            site,
            folder,
            session: self.job.session.as_deref(),
            model: model.as_deref(),
            effort: effort.as_deref(),
            tools: &self.run.tools,
            listed: self.run.rules.allowed_tools.as_deref(),
        };

        let program = self.host.program();
        let mut command = Command::new(program);
        // The agent must find `phasewall transition`.
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(env::split_paths(&inherited).chain(iter::once(site.binaries.clone())))?;
        command.current_dir(&self.job.folder).env("PWD", &self.job.folder).env("PATH", path);
        command.env(RUN_VARIABLE, self.run.id.to_string()).env(AGENT_VARIABLE, self.host.name());
        launcher.prepare(&mut command, &launch).with_context(|| format!("cannot prepare {program}"))?;
        self.progress.tell(&Event::Launch {
            phase: &self.run.phase,
            model: launch.model,
            effort: launch.effort,
            resumed: launch.session.is_some(),
        });

        let (leg, reader) = (self.next_leg(), launcher.reader(site));
        self.announce(leg.clone())?;
        let child =
            Child::spawn(command, self.prompt()).with_context(|| format!("cannot start {program}"))?;
        Ok(Flight {
            leg,
            child,
            reader,
            model,
            session: None,
            asked_in: self.run.phase.clone(),
            alarm: None,
            ending: None,
            error: None,
        })
    }

    /// The hook adds the phase's instructions and exits to every prompt.
    fn prompt(&mut self) -> String {
        let phase = &self.run.phase;
        let order = match self.job.session {
            None => {
                "Nobody is watching, so ask no questions. Work through the phases until the workflow ends."
                    .to_owned()
            }
            Some(_) => format!(
                "The workflow is in the phase '{phase}'. Nobody is watching, so go on with the task, and take a \
                 transition when this phase is done."
            ),
        };
        self.job
            .untold
            .iter()
            .chain(&self.run.answer)
            .cloned()
            .chain(self.notes.drain(..))
            .chain([order])
            .collect::<Vec<_>>()
            .join("\n\n")
    }

    fn read(&mut self, flight: &mut Flight, line: String) -> anyhow::Result<()> {
        match serde_json::from_str(&line) {
            Ok(json) => {
                flight.reader.read(&json).into_iter().try_for_each(|sign| self.take_in(flight, sign))?
            }
            Err(_) => flight.child.keep(line),
        }
        self.catch_up(flight)
    }

    fn catch_up(&mut self, flight: &mut Flight) -> anyhow::Result<()> {
        flight.reader.catch_up().into_iter().try_for_each(|sign| self.take_in(flight, sign))
    }

    fn take_in(&mut self, flight: &mut Flight, sign: Sign) -> anyhow::Result<()> {
        match sign {
            Sign::Session(session) => flight.session = Some(session),
            Sign::Said(text) => {
                self.tell_news();
                self.progress.tell(&Event::Said { text: &text });
            }
            Sign::Error(error) => flight.error = Some(error),
            Sign::Answer { tokens, .. } if tokens.total() == 0 => {}
            Sign::Answer { model, tokens } => {
                // Only now is there sure to be a conversation that holds the prompt.
                if flight.session.is_some()
                    && (self.job.untold.take().is_some() | (self.job.session != flight.session))
                {
                    self.job.session.clone_from(&flight.session);
                    self.announce(flight.leg.clone())?;
                }
                (self.answers, flight.error) = (self.answers + 1, None);
                let model = model.or_else(|| flight.model.clone()).unwrap_or_else(|| "default".into());
                self.book(flight, model, tokens)?;
                if !flight.leg.is_over(&self.run) {
                    flight.asked_in.clone_from(&self.run.phase);
                }
            }
            Sign::Total { model, tokens } => {
                let booked = self.usage.iter().filter(|row| row.model == model).map(|row| row.tokens).sum();
                let rest = tokens.beyond(booked);
                if rest != Tokens::default() {
                    self.book(flight, model, rest)?;
                }
            }
        }
        Ok(())
    }

    fn book(&mut self, flight: &mut Flight, model: String, tokens: Tokens) -> anyhow::Result<()> {
        let usage = Usage { phase: flight.asked_in.clone(), model, tokens };
        self.progress.tell(&Event::Usage(&usage));
        usage.add_to(&mut self.usage);
        if !self.client.ask(Spend { caller: self.caller(), proof: self.client.proof()?, usage })? {
            let host = self.host.name();
            flight.cut_short(Ending::Broken(format!(
                "{host} does not run phasewall's hook, so nothing would hold it; see `phasewall doctor`"
            )));
        }
        Ok(())
    }

    fn crash(&self, flight: &Flight, status: ExitStatus) -> String {
        let said = flight.error.clone().unwrap_or_else(|| flight.child.tail());
        let said =
            if said.trim().is_empty() { ", and printed no reason".to_owned() } else { format!(":\n{said}") };
        format!("{} failed ({status}){said}", self.host.name())
    }
}
