//! Waits for a person, at a gate or in a pause, and takes their answer from the terminal.

use std::io::{self, IsTerminal, Write};

use anyhow::Context;
use phasewall_protocol::{Caller, Control, Order, RunStatus};
use tokio::time::Instant;

use super::progress::Event;
use super::{Ending, Executor, News};
use crate::gate::diff_at_gate;
use crate::terminal::plain;

/// A job in the background would be stopped for reading its terminal.
pub fn can_ask() -> bool {
    io::stderr().is_terminal() && rustix::termios::tcgetpgrp(io::stdin()) == Ok(rustix::process::getpgrp())
}

impl Executor {
    async fn next_news(&mut self) -> anyhow::Result<News> {
        self.news.recv().await.context("the daemon's events have ended")
    }

    /// Waits out a gate or a pause. That time counts toward no limit.
    pub(super) async fn wait_for_person(&mut self) -> anyhow::Result<Option<Ending>> {
        while matches!(self.run.status, RunStatus::Waiting | RunStatus::Paused) {
            let (began, before) = (Instant::now(), self.run.clone());
            let gate = before.gate.as_ref().filter(|_| before.status == RunStatus::Waiting);
            let diff = diff_at_gate(&before);
            self.progress
                .tell(&gate.map_or(Event::Paused, |gate| Event::Gate { gate, diff: diff.as_deref() }));
            // What was typed before the question answers nothing.
            while let Ok(news) = self.news.try_recv() {
                if matches!(news, News::Interrupt) {
                    return Ok(Some(Ending::Interrupted));
                }
            }
            self.refresh()?;
            while (self.run.status, &self.run.gate) == (before.status, &before.gate) {
                if gate.is_some() && can_ask() {
                    _ = write!(io::stderr(), "Approve? [y, or n and why] ");
                }
                match self.next_news().await? {
                    News::Interrupt => return Ok(Some(Ending::Interrupted)),
                    News::Typed(line) => gate.map_or(Ok(()), |gate| self.answer(gate.id, line.trim()))?,
                    News::Run(_) => {}
                }
                self.refresh()?;
            }
            self.deadline += began.elapsed();
        }
        Ok(None)
    }

    fn answer(&mut self, gate: i64, typed: &str) -> anyhow::Result<()> {
        let (word, reason) = typed.split_once([' ', ',']).unwrap_or((typed, ""));
        let order = match word.to_lowercase().as_str() {
            "y" | "yes" => Order::Approve(Some(gate)),
            "n" | "no" => Order::Reject(Some(gate)),
            _ => return Ok(()),
        };
        self.notes.extend(
            Some(reason.trim())
                .filter(|reason| !reason.is_empty())
                .map(|reason| format!("The person said: {reason}")),
        );
        let caller = Caller { host: None, session: None, ..self.caller() };
        if let Err(error) = self.client.ask(Control { caller, proof: self.client.proof()?, order }) {
            _ = writeln!(io::stderr(), "{}", plain(&error.to_string()));
        }
        Ok(())
    }
}
