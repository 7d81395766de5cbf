//! Which run holds a caller.

use std::path::Path;

use phasewall_protocol::{Binding, Caller, RunId};

use super::Service;
use crate::git;
use crate::run::{Conversation, Run};

impl Service {
    /// A pin comes first, then the conversation's run, so that no change of folder frees an agent.
    pub(super) fn run_holding(&mut self, caller: &Caller) -> Option<RunId> {
        self.end_expired_pauses();
        if self.runs.is_empty() {
            return None;
        }
        let pinned = caller.run.filter(|id| self.runs.contains_key(id));
        let of_conversation = || {
            let session = caller.session.as_ref()?;
            // A confined process can tie its conversation to another run, which must not free it.
            let tied = self.runs.values().filter(|run| run.state.conversations.contains_key(session));
            tied.max_by_key(|run| (run.charter.hardened, run.id)).map(|run| run.id)
        };
        let of_folder = |folder: &Path| self.innermost(folder, |run| run.charter.binding == Binding::Project);
        pinned
            .or_else(of_conversation)
            .or_else(|| of_folder(caller.origin.as_ref()?))
            .or_else(|| of_folder(&caller.cwd))
    }

    /// As [`Self::run_holding`], but a terminal also reaches the runs of other conversations in its folder.
    pub(super) fn run_meant_by(&mut self, caller: &Caller) -> Option<RunId> {
        let holding = self.run_holding(caller);
        holding.or_else(|| self.innermost(&caller.cwd, |_| caller.session.is_none())).or_else(|| {
            let cwd = git::resolved(&caller.cwd);
            let entered = |run: &&Run| run.state.projects.iter().any(|project| cwd.starts_with(project));
            self.runs.values().rfind(entered).filter(|_| caller.session.is_none()).map(|run| run.id)
        })
    }

    pub(super) fn innermost(&self, folder: &Path, eligible: impl Fn(&Run) -> bool) -> Option<RunId> {
        let folder = git::resolved(folder);
        let depth = |run: &Run| {
            let places = [Some(&run.charter.project), run.charter.checkout.as_ref()];
            places
                .into_iter()
                .flatten()
                .find(|place| folder.starts_with(place))
                .map(|place| place.as_os_str().len())
        };
        self.runs
            .values()
            .filter(|run| eligible(run))
            .filter_map(|run| Some((depth(run)?, run.id)))
            .max()
            .map(|(_, id)| id)
    }

    /// The other runs whose projects a caller may write into. A project around the caller's own is not one.
    pub(super) fn neighbours<'a>(&'a self, own: Option<&'a Run>) -> impl Iterator<Item = &'a Run> {
        self.runs.values().filter(move |run| {
            run.charter.binding == Binding::Project
                && run.binds()
                && own.is_none_or(|own| !own.charter.project.starts_with(&run.charter.project))
        })
    }
}

impl Run {
    /// Ties the caller's conversation, and the worktree that it is in, to this run. True if either is new.
    pub(super) fn admit(&mut self, caller: &Caller) -> bool {
        let state = &mut self.state;
        let mut news = caller.traits.sandboxed && !state.sandboxed;
        state.sandboxed |= caller.traits.sandboxed;
        if let Some(session) =
            caller.session.as_ref().filter(|session| !state.conversations.contains_key(*session))
        {
            state.conversations.insert(session.clone(), Conversation::default());
            news = true;
        }
        if !state.projects.contains(&caller.cwd)
            && let Some(worktree) = git::worktree_at(&git::resolved(&caller.cwd), &self.charter.project)
            && !state.projects.contains(&worktree)
        {
            state.projects.push(worktree);
            news = true;
        }
        news
    }
}
