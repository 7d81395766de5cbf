//! The executor's requests.

use std::ops::AddAssign;

use phasewall_workflows::definition::Route;
use phasewall_workflows::policy::Capability;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Caller;
use crate::proof::Proof;
use crate::{RunStatus, RunView};

/// One launch of the host. It lasts until the run needs another model, other tools, or a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Leg {
    route: Route,
    tools: Vec<Capability>,
    transitions: u64,
    /// Phases on whose threshold the executor has work of its own.
    halts: Vec<String>,
}

impl Leg {
    pub fn new(run: &RunView, halts: Vec<String>) -> Self {
        Self { route: run.route.clone(), tools: run.tools.clone(), transitions: run.transitions, halts }
    }

    /// A final state ends no leg, so that the agent can give its report.
    pub fn is_over(&self, run: &RunView) -> bool {
        match run.status {
            RunStatus::Completed | RunStatus::Failed => false,
            RunStatus::Waiting | RunStatus::Paused | RunStatus::Stopped => true,
            RunStatus::Active => {
                (&run.route, &run.tools) != (&self.route, &self.tools)
                    || run.transitions != self.transitions && self.halts.contains(&run.phase)
            }
        }
    }
}

/// Announces a leg. Once it is over, the daemon ends the agent's turn and passes no call until the next.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Drive {
    pub caller: Caller,
    pub proof: Proof,
    pub leg: Leg,
    /// What the executor needs to resume the run, which the daemon only keeps.
    pub job: Value,
}

/// Asks for the caller's run and the job that was last stored with it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub caller: Caller,
}

/// Books tokens to the run. The reply tells whether the host's hook has reported the caller's conversation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Spend {
    pub caller: Caller,
    pub proof: Proof,
    pub usage: Usage,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub phase: String,
    pub model: String,
    #[serde(flatten)]
    pub tokens: Tokens,
}

impl Usage {
    /// Adds this to a table that has one row for each phase and model.
    pub fn add_to(&self, rows: &mut Vec<Self>) {
        match rows.iter_mut().find(|row| (&row.phase, &row.model) == (&self.phase, &self.model)) {
            Some(row) => row.tokens += self.tokens,
            None => rows.push(self.clone()),
        }
    }
}

/// As the host reported them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    /// Includes the cached ones.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl Tokens {
    pub fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// What is left of these when `booked` is taken away.
    #[must_use]
    pub fn beyond(self, booked: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_sub(booked.input_tokens),
            cached_tokens: self.cached_tokens.saturating_sub(booked.cached_tokens),
            output_tokens: self.output_tokens.saturating_sub(booked.output_tokens),
            cost_usd: self
                .cost_usd
                .map(|cost| cost - booked.cost_usd.unwrap_or(0.0))
                .filter(|cost| *cost > 1e-9),
        }
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(more.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cost_usd = self.cost_usd.into_iter().chain(more.cost_usd).reduce(|sum, cost| sum + cost);
    }
}

impl std::iter::Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut sum, tokens| {
            sum += tokens;
            sum
        })
    }
}
