//! Judges past calls with the policy itself, and decides which phase each would have been in.

use std::collections::BTreeSet;
use std::path::PathBuf;

use phasewall_daemon::disk::Disk;
use phasewall_workflows::call::Traits;
use phasewall_workflows::classes::Classes;
use phasewall_workflows::definition::{Rules, State, Workflow};
use phasewall_workflows::machine::Bundle;
use phasewall_workflows::policy::{self, Phase, Places, Situation, Tally};
use phasewall_workflows::settings::Settings;
use phasewall_workflows::verdict::{Decision, Footprint, Verdict};

use super::past::{PastCall, Then};

pub struct Setting<'a> {
    /// `None` judges as with no run.
    pub bundle: Option<&'a Bundle>,
    pub projects: &'a [PathBuf],
    pub classes: &'a Classes,
    pub settings: &'a Settings,
    pub places: &'a Places,
    pub hardened: bool,
}

pub struct Outcome {
    pub verdict: Verdict,
    pub phase: Option<String>,
    /// The phase that the agent is taken to have moved on to, where the call passes.
    pub passes_in: Option<String>,
}

#[derive(Clone, Copy)]
struct Place<'a> {
    workflow: &'a Workflow,
    name: &'a str,
    state: &'a State,
}

pub struct Bench<'a> {
    setting: Setting<'a>,
    place: Option<Place<'a>>,
    is_pinned: bool,
    visit: i64,
    tally: Tally,
    made: BTreeSet<PathBuf>,
    moved: BTreeSet<PathBuf>,
    read_only: Rules,
}

impl<'a> Place<'a> {
    fn of(workflow: &'a Workflow, name: &str) -> Option<Self> {
        workflow.states.get_key_value(name).map(|(name, state)| Self { workflow, name, state })
    }

    /// The other phases that events lead to, nearest first.
    fn onward(self) -> Vec<Self> {
        let (mut found, mut seen, mut next) = (vec![self], BTreeSet::from([self.name]), 0);
        while let Some(place) = found.get(next).copied() {
            let targets = place.state.choices().flat_map(|(_, choice)| choice.destination.targets());
            let new =
                targets.filter(|name| seen.insert(name)).filter_map(|name| Self::of(self.workflow, name));
            found.extend(new.filter(|place| !place.state.is_final));
            next += 1;
        }
        found.split_off(1)
    }
}

impl<'a> Bench<'a> {
    pub fn new(setting: Setting<'a>, phase: Option<&str>) -> Self {
        let root = setting.bundle.and_then(|bundle| bundle.workflows.get(&bundle.root));
        Self {
            place: root.and_then(|root| Place::of(root, phase.unwrap_or(&root.initial))),
            setting,
            is_pinned: phase.is_some(),
            visit: 0,
            tally: Tally::default(),
            made: BTreeSet::new(),
            moved: BTreeSet::new(),
            read_only: policy::read_only_rules(),
        }
    }

    /// A run's own phases are followed where the workflow has them. Otherwise the agent stays until it
    /// is denied, and then does as the denial says: it moves on, to the nearest phase that lets it.
    pub fn judge(&mut self, past: &PastCall) -> Outcome {
        let then = past.then.as_ref().filter(|_| !self.is_pinned);
        let known = then.and_then(|then| Some((then, self.same_phase(then)?)));
        if let Some((then, place)) = known {
            if then.visit != self.visit {
                (self.visit, self.tally) = (then.visit, Tally::default());
            }
            self.place = Some(place);
        }
        let place = self.place.filter(|_| !then.is_some_and(|then| then.paused));
        let at_gate = known.is_some_and(|(then, _)| then.at_gate);
        let (verdict, mut footprint) = self.weigh(past, place, at_gate, &self.tally);
        let mut passes_in = None;
        if let Some(place) =
            place.filter(|_| verdict.decision == Decision::Deny && known.is_none() && !self.is_pinned)
        {
            let attempt = |onward| (onward, self.weigh(past, Some(onward), false, &Tally::default()));
            let found =
                place.onward().into_iter().map(attempt).find(|(_, (v, _))| v.decision == Decision::Pass);
            if let Some((onward, (_, there))) = found {
                (self.place, self.tally, footprint) = (Some(onward), Tally::default(), there);
                passes_in = Some(onward.name.to_owned());
            }
        }
        if verdict.decision != Decision::Deny || passes_in.is_some() {
            self.tally.count(&footprint);
            self.made.extend(footprint.made);
            self.moved.extend(footprint.moved);
        }
        Outcome { verdict, phase: place.map(|place| place.name.to_owned()), passes_in }
    }

    fn same_phase(&self, then: &Then) -> Option<Place<'a>> {
        let bundle = self.setting.bundle?;
        let named = bundle.workflows.values().find(|workflow| workflow.id == then.workflow);
        Place::of(named.or_else(|| bundle.workflows.get(&bundle.root))?, &then.phase)
    }

    fn weigh(
        &self,
        past: &PastCall,
        place: Option<Place>,
        at_gate: bool,
        tally: &Tally,
    ) -> (Verdict, Footprint) {
        let Setting { projects, classes, settings, places, hardened, .. } = self.setting;
        let phase = place.map(|Place { name, state, .. }| Phase {
            name,
            rules: if state.is_final || at_gate { &self.read_only } else { &state.rules },
            projects,
            classes,
            hardened,
            autonomous: false,
            tally,
            made: &self.made,
            moved: &self.moved,
        });
        let traits = Traits { confinable: true, ..past.traits.clone() };
        policy::judge(
            &past.call,
            &Situation { phase, neighbours: Vec::new(), settings, places, traits: &traits },
            &Disk,
        )
    }
}
