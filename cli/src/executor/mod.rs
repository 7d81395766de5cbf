//! The executor: carries a task to a final state, launching the host anew whenever the route changes.

mod child;
mod delivery;
mod job;
mod journal;
mod leg;
mod progress;
mod routing;
mod steps;
mod waiting;
mod worktree;

use std::io;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use phasewall_hosts::Host;
use phasewall_protocol::{Caller, Client, ClientError, Drive, Leg, RunStatus, RunView, Usage};
use phasewall_workflows::settings::Settings;
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::Instant;

use job::{Begun, Job};
pub use job::{Task, begin, resume};
use journal::Journal;
use progress::{Event, Progress, Summary};

pub struct Limits {
    pub time: Duration,
    pub tokens: Option<u64>,
    pub idle_turns: u32,
    pub answers: u32,
    pub silence: Duration,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "outcome", content = "reason", rename_all = "snake_case")]
pub enum Ending {
    Completed,
    Failed,
    Stopped(String),
    Interrupted,
    Broken(String),
}

/// What reaches the executor from outside its host.
enum News {
    Run(Box<Result<RunView, ClientError>>),
    Typed(String),
    Interrupt,
}

struct Executor {
    client: Client,
    host: &'static dyn Host,
    /// As the daemon last told of it.
    run: RunView,
    job: Job,
    settings: Arc<Settings>,
    limits: Limits,
    progress: Progress,
    journal: Journal,
    news: mpsc::UnboundedReceiver<News>,
    deadline: Instant,
    usage: Vec<Usage>,
    /// The model's answers since the last transition.
    answers: u32,
    /// What the agent is told when it is next launched.
    notes: Vec<String>,
}

pub fn carry(
    Begun { client, host, run, job, _lock }: Begun,
    limits: Limits,
    json: bool,
) -> anyhow::Result<ExitCode> {
    child::orphans::adopt()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ending = runtime.block_on(async {
        let mut executor = Executor {
            settings: phasewall_daemon::settings::load(client.folders(), Some(&job.checkout))?,
            news: listen(&client, &run)?,
            deadline: later(limits.time),
            usage: run.usage.clone(),
            progress: Progress { json },
            journal: Journal::open(run.id)?,
            answers: 0,
            notes: Vec::new(),
            client,
            host,
            run,
            job,
            limits,
        };
        let ending = executor.work().await.unwrap_or_else(|error| Ending::Broken(format!("{error:#}")));
        child::orphans::end();
        executor.tell_news();
        anyhow::Ok(executor.finish(ending))
    })?;
    Ok(ExitCode::from(match ending {
        Ending::Completed => 0,
        Ending::Failed => 1,
        Ending::Broken(why) => anyhow::bail!(why),
        Ending::Stopped(_) => 3,
        Ending::Interrupted => 130,
    }))
}

/// A wait of more than a year is as good as none, and would overflow.
fn later(span: Duration) -> Instant {
    Instant::now() + span.min(Duration::from_hours(24 * 365))
}

fn listen(client: &Client, run: &RunView) -> io::Result<mpsc::UnboundedReceiver<News>> {
    let (sender, news) = mpsc::unbounded_channel();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signals, sender) = (signal(kind)?, sender.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() && sender.send(News::Interrupt).is_ok() {}
        });
    }
    if waiting::can_ask() {
        let sender = sender.clone();
        thread::spawn(move || {
            io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(News::Typed(line)))
        });
    }
    let mut changes = client.subscribe(run.id);
    thread::spawn(move || while sender.send(News::Run(Box::new(changes.next_view()))).is_ok() {});
    Ok(news)
}

impl Executor {
    async fn work(&mut self) -> anyhow::Result<Ending> {
        let RunView { id, workflow, checks, phase, .. } = &self.run;
        let (host, folder) = (self.host.name(), &self.job.folder);
        self.progress.tell(&Event::Started { run: *id, workflow, host, folder, checks });
        if let Some(text) = self.job.delivery.as_ref().and_then(|delivery| delivery.worktree.gaps()) {
            self.progress.tell(&Event::Note { text: &text });
            self.notes.push(text);
        }
        self.progress.tell(&Event::Phase { phase });
        self.announce(self.next_leg())?;

        let mut idle_turns = 0;
        loop {
            self.refresh()?;
            if let Some(ending) = self.wait_for_person().await? {
                return Ok(ending);
            }
            if self.run.status == RunStatus::Stopped {
                return Ok(Ending::Stopped("a person stopped the run".into()));
            }
            if let Some(ending) = self.deliver().await? {
                return Ok(ending);
            }
            match self.run.status {
                RunStatus::Completed => return Ok(Ending::Completed),
                RunStatus::Failed => return Ok(Ending::Failed),
                RunStatus::Active => {}
                _ => continue,
            }
            if let Some(ending) = self.limit_reached() {
                return Ok(ending);
            }
            if idle_turns >= self.limits.idle_turns {
                let why = format!(
                    "the agent ended {idle_turns} turns in a row without a transition (--max-idle-turns)"
                );
                return Ok(Ending::Stopped(why));
            }
            if idle_turns > 0 {
                self.progress
                    .tell(&Event::Note { text: "The agent took no transition, and is sent back to work." });
            }

            let before = self.run.revision;
            let cut_short = self.run_leg().await?;
            self.refresh()?;
            // Whatever cuts the agent's closing report short, the run has reached its end.
            if let Some(ending) = cut_short.filter(|ending| !self.is_over() || *ending == Ending::Interrupted)
            {
                return Ok(ending);
            }
            let moved = self.run.revision != before;
            idle_turns = if moved { 0 } else { idle_turns + 1 };
        }
    }

    fn is_over(&self) -> bool {
        self.run.status.is_final() || self.run.status == RunStatus::Stopped
    }

    fn limit_reached(&self) -> Option<Ending> {
        let used: u64 = self.usage.iter().map(|row| row.tokens.total()).sum();
        Some(Ending::Stopped(if Instant::now() >= self.deadline {
            format!("it reached its time limit of {:?} (--timeout)", self.limits.time)
        } else if let Some(limit) = self.limits.tokens.filter(|limit| used >= *limit) {
            format!("it has used {used} tokens, and its limit is {limit} (--max-tokens)")
        } else if self.answers >= self.limits.answers {
            format!("the model answered {} times without a transition (--max-answers)", self.answers)
        } else {
            return None;
        }))
    }

    fn caller(&self) -> Caller {
        Caller {
            cwd: self.job.folder.clone(),
            host: Some(self.job.host.clone()),
            session: self.job.session.clone(),
            run: Some(self.run.id),
            ..Caller::default()
        }
    }

    fn next_leg(&self) -> Leg {
        let halts =
            self.job.delivery.iter().flat_map(|delivery| &delivery.steps).map(|step| step.phase.clone());
        Leg::new(&self.run, halts.collect())
    }

    /// Stores the job as it is now.
    fn announce(&self, leg: Leg) -> anyhow::Result<()> {
        if self.run.status != RunStatus::Stopped {
            let (caller, proof, job) =
                (self.caller(), self.client.proof()?, serde_json::to_value(&self.job)?);
            self.client.ask(Drive { caller, proof, leg, job })?;
        }
        Ok(())
    }

    /// Asks where the run is, since the news of its last change may still be on its way.
    fn refresh(&mut self) -> anyhow::Result<()> {
        let run = self.client.subscribe(self.run.id).next_view()?;
        self.learn(run);
        Ok(())
    }

    fn learn(&mut self, run: RunView) {
        if run.revision < self.run.revision {
            return;
        }
        if run.transitions > self.run.transitions {
            self.answers = 0;
        }
        self.run = run;
        self.tell_news();
    }

    fn tell_news(&mut self) {
        self.journal.tell_news(self.progress, &self.job.folder);
    }

    fn finish(&self, mut ending: Ending) -> Ending {
        let resumable = !self.is_over()
            || !matches!(ending, Ending::Completed | Ending::Failed) && self.run.status != RunStatus::Stopped;
        let delivery = self.job.delivery.as_ref().and_then(|delivery| {
            delivery
                .finish(!resumable)
                .or_else(|error| {
                    ending = Ending::Broken(format!("{error:#}"));
                    delivery.finish(false)
                })
                .ok()
        });
        self.progress.tell(&Event::Finished(Summary {
            run: self.run.id,
            ending: &ending,
            phase: &self.run.phase,
            resumable,
            usage: &self.usage,
            total: self.usage.iter().map(|row| row.tokens).sum(),
            changed_tests: &self.run.changed_tests,
            delivery,
        }));
        ending
    }
}
