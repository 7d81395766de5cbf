//! Does what a delivery asks for on entering a phase: the user's preview commands, and the merge.

use std::process::Command;
use std::time::Duration;

use tokio::time::sleep_until;

use super::child::{Child, Heard};
use super::delivery::{Action, Step};
use super::progress::Event;
use super::{Ending, Executor, News, later};

const COMMAND_TIMEOUT: Duration = Duration::from_mins(30);

enum Done {
    Well,
    Badly(String),
    Interrupted,
}

impl Executor {
    /// Gives an ending if a required step fails. Resuming the run tries the phase's steps again.
    pub(super) async fn deliver(&mut self) -> anyhow::Result<Option<Ending>> {
        let due =
            self.job.delivery.as_ref().filter(|delivery| delivery.done_at != Some(self.run.transitions));
        let Some(delivery) = due else { return Ok(None) };
        let in_root = self.run.parents.is_empty();
        let mut steps: Vec<_> =
            delivery.steps.iter().filter(|step| in_root && step.phase == self.run.phase).cloned().collect();
        if delivery.teardown && self.is_over() {
            steps.push(Step { phase: self.run.phase.clone(), action: Action::Teardown, required: false });
        }
        for Step { action, required, .. } in steps {
            let done = match action.line(&self.settings.preview).map(str::to_owned) {
                Some(line) => self.run_line(&line).await?,
                None if action == Action::Promote => self.promote(),
                None => continue,
            };
            let (action, error) = match done {
                Done::Interrupted => return Ok(Some(Ending::Interrupted)),
                Done::Well => (action.name(), None),
                Done::Badly(why) => (action.name(), Some(why)),
            };
            self.progress.tell(&Event::Delivery { action, error: error.as_deref() });
            self.notes.push(match &error {
                Some(_) if required => {
                    return Ok(Some(Ending::Stopped(format!("the required step '{action}' failed"))));
                }
                Some(why) => format!("The step '{action}' failed: {why}"),
                None => format!("The step '{action}' is done."),
            });
        }
        self.job.delivery.iter_mut().for_each(|delivery| delivery.done_at = Some(self.run.transitions));
        self.announce(self.next_leg()).map(|()| None)
    }

    fn promote(&mut self) -> Done {
        let Some(delivery) = &mut self.job.delivery else { return Done::Well };
        match delivery.worktree.squash(&delivery.title) {
            Ok(tree) => {
                delivery.merged = Some(tree);
                Done::Well
            }
            Err(error) => Done::Badly(format!("{error:#}")),
        }
    }

    /// It runs in the user's checkout, so that a script which it names is theirs and not the agent's.
    async fn run_line(&mut self, line: &str) -> anyhow::Result<Done> {
        let mut command = Command::new("bash");
        command.args(["-c", line]).current_dir(&self.job.checkout);
        if let Some(worktree) = self.job.delivery.as_ref().map(|delivery| &delivery.worktree) {
            command.env("PHASEWALL_WORKTREE", &worktree.path).env("PHASEWALL_BRANCH", &worktree.branch);
        }
        let (mut child, deadline) =
            (Child::spawn(command, String::new())?, later(COMMAND_TIMEOUT).min(self.deadline));
        loop {
            tokio::select! {
                heard = child.hear() => match heard? {
                    Heard::Line(line) => child.keep(line),
                    Heard::Exit(status) if status.success() => {
                        child.leave_the_rest_running();
                        return Ok(Done::Well);
                    }
                    Heard::Exit(status) => return Ok(Done::Badly(format!("`{line}` failed ({status})\n{}", child.tail()))),
                },
                Some(news) = self.news.recv() => if matches!(news, News::Interrupt) {
                    return Ok(Done::Interrupted);
                },
                () = sleep_until(deadline) => return Ok(Done::Badly(format!("`{line}` ran out of time"))),
            }
        }
    }
}
