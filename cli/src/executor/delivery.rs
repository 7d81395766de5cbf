//! What `meta.workspace`, `meta.preview` and `meta.promotion` ask of a run in a worktree.

use std::path::PathBuf;

use phasewall_workflows::definition::Meta;
use phasewall_workflows::settings::{PreviewCommands, Settings};
use serde::{Deserialize, Serialize};

use super::worktree::Worktree;
use crate::exit::Refusal;

const TITLE_CHARACTERS: usize = 72;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Prepare,
    Deploy,
    Validate,
    Promote,
    Teardown,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Prepare => "prepare",
            Self::Deploy => "deploy",
            Self::Validate => "validate",
            Self::Promote => "promote",
            Self::Teardown => "teardown",
        }
    }

    /// The user's shell line for it.
    pub fn line(self, commands: &PreviewCommands) -> Option<&str> {
        match self {
            Self::Prepare => commands.prepare.as_deref(),
            Self::Deploy => commands.deploy.as_deref(),
            Self::Validate => commands.validate.as_deref(),
            Self::Teardown => commands.teardown.as_deref(),
            Self::Promote => None,
        }
    }
}

/// Something that is done on entering a phase.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub phase: String,
    pub action: Action,
    /// The run stops if it fails.
    pub required: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Delivery {
    pub worktree: Worktree,
    /// The commit's subject.
    pub title: String,
    pub steps: Vec<Step>,
    /// The run's count of transitions when its phase's steps were last all done.
    pub done_at: Option<u64>,
    /// The tree that a squash merge took.
    pub merged: Option<String>,
    pub teardown: bool,
    cleanup: bool,
}

/// What the user is left with.
#[derive(Debug, Serialize)]
pub struct Delivered {
    pub branch: String,
    /// `None` once it has been removed, and the branch with it.
    pub worktree: Option<PathBuf>,
    pub diff: String,
    pub merged_into: Option<String>,
}

impl Delivery {
    pub fn ensure_commands(meta: &Meta, settings: &Settings) -> Result<(), Refusal> {
        let missing = [Action::Deploy, Action::Validate]
            .into_iter()
            .find(|action| action.line(&settings.preview).is_none());
        match missing.filter(|_| meta.preview.as_ref().is_some_and(|preview| preview.required)) {
            None => Ok(()),
            Some(action) => Err(Refusal(format!(
                "This workflow requires a preview. Set `preview.{0}` in your config.yaml or a trusted \
                 .phasewall/config.yaml, for example to `task delivery:{0}`.",
                action.name()
            ))),
        }
    }

    pub fn new(worktree: Worktree, meta: &Meta, prompt: &str) -> Self {
        let mut steps = Vec::new();
        if let Some(preview) = &meta.preview {
            let phases = [&preview.prepare_state, &preview.deploy_state, &preview.validate_state];
            let actions = phases.into_iter().zip([Action::Prepare, Action::Deploy, Action::Validate]);
            steps.extend(actions.map(|(phase, action)| Step {
                phase: phase.clone(),
                action,
                required: preview.required,
            }));
        }
        let promotion = meta.promotion.as_ref();
        steps.extend(promotion.filter(|promotion| promotion.squash).map(|promotion| Step {
            phase: promotion.promote_state.clone(),
            action: Action::Promote,
            required: promotion.required,
        }));
        Self {
            worktree,
            title: prompt.trim().lines().next().unwrap_or_default().chars().take(TITLE_CHARACTERS).collect(),
            steps,
            done_at: None,
            merged: None,
            teardown: promotion.is_some_and(|promotion| promotion.teardown_on_final),
            cleanup: meta.workspace.as_ref().is_some_and(|workspace| workspace.cleanup_after_promotion),
        }
    }

    /// A run that can be resumed keeps its worktree as it is. One that is over has its work committed.
    pub fn finish(&self, is_over: bool) -> anyhow::Result<Delivered> {
        let worktree = &self.worktree;
        let mut delivered = Delivered {
            branch: worktree.branch.clone(),
            worktree: Some(worktree.path.clone()),
            diff: String::new(),
            merged_into: self.merged.as_ref().and(worktree.target.clone()),
        };
        if is_over {
            worktree.commit(&self.title)?;
            delivered.diff = worktree.diff_summary()?;
            if self.cleanup && self.merged == Some(worktree.tree("HEAD")?) {
                worktree.remove()?;
                delivered.worktree = None;
            }
        }
        Ok(delivered)
    }
}
