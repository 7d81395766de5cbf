//! Finds the deeds of a call.

mod deletion;
mod guard;
mod own;
mod reads;
mod scratch;
mod transfers;
mod writes;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use phasewall_parsers::{Analysis, EffectKind, Target};

use crate::Facts;
use crate::call::{Action, Call};
use crate::policy::deed::{Act, Cause, Deed, Row, quoted};
use crate::policy::entry::Entry;
use crate::policy::paths::files::{Files, Last, Reach, Viewer};
use crate::policy::paths::protected::Protected;
use crate::policy::paths::zones::Zones;
use crate::policy::situation::Situation;
use crate::verdict::Footprint;
use transfers::Step;

pub struct Survey<'a> {
    pub deeds: Vec<Deed<'a>>,
    pub footprint: Footprint,
    /// It looks at nothing but the project's files.
    pub stays_inside: bool,
    pub zones: Zones,
    pub files: Files<'a>,
    pub situation: &'a Situation<'a>,
    /// The shell line, or nothing.
    pub line: &'a str,
    /// Where the line moves folders of work to.
    moved_work: Vec<PathBuf>,
    mentions_protected: OnceCell<bool>,
    mentions_daemon: OnceCell<bool>,
    protected: OnceCell<Protected>,
    protected_in_scratch: OnceCell<Protected>,
}

impl<'a> Survey<'a> {
    pub fn of(call: &'a Call, situation: &'a Situation<'a>, facts: &'a dyn Facts) -> Self {
        let files = Files::new(facts);
        let projects = match &situation.phase {
            Some(phase) => phase.projects.to_vec(),
            None => Vec::from_iter(repository_around(&call.cwd, &situation.places.scratch, &files)),
        };
        let zones = Zones::new(projects, situation, &files);
        let mut survey = Self {
            deeds: Vec::new(),
            footprint: Footprint::default(),
            stays_inside: true,
            zones,
            files,
            situation,
            line: "",
            moved_work: Vec::new(),
            mentions_protected: OnceCell::new(),
            mentions_daemon: OnceCell::new(),
            protected: OnceCell::new(),
            protected_in_scratch: OnceCell::new(),
        };
        survey.action(call);
        for paths in [&mut survey.footprint.changed, &mut survey.footprint.made, &mut survey.footprint.moved]
        {
            paths.retain(|path| path.to_str().is_some());
            paths.sort_unstable();
            paths.dedup();
        }
        survey
    }

    pub fn only_reads(&self) -> bool {
        self.deeds.iter().all(|deed| deed.row.only_reads())
    }

    fn add(&mut self, row: Row, cause: Cause<'a>) {
        self.deeds.push(Deed { row, cause });
    }

    fn action(&mut self, call: &'a Call) {
        let cause = Cause::tool(&call.tool);
        let cwd = [target_of(&call.cwd)];
        let viewer = Viewer { effect: 0, folders: &cwd };
        match &call.action {
            Action::Shell { line, analysis } => self.shell(line, analysis),
            Action::Read { path, part } => {
                let shown = self.read(&target_of(path), viewer, cause);
                self.count_reading(&shown, part.clone());
            }
            Action::Search { path, names } => {
                self.read(&target_of(path), viewer, cause);
                if let (Target::Path(folder), false) = (target_of(path), names.is_empty()) {
                    self.read(&Target::Below { folder, names: names.clone() }, viewer, cause);
                }
            }
            Action::List { path } => self.inspect(&target_of(path), viewer),
            Action::Edit { changes } => {
                let is_notebook = |path: &Path, notebook: &PathBuf| {
                    self.files.resolve(notebook).is_some_and(|folder| path.starts_with(folder))
                        && !self.is_diverted(notebook)
                };
                let mut edits = Vec::new();
                for change in changes {
                    let (act, last) =
                        if change.removes { (Act::Remove, Last::Keep) } else { (Act::Edit, Last::Follow) };
                    edits.extend(
                        self.files
                            .reach_path(&change.path, last, viewer)
                            .into_iter()
                            .map(|reach| (reach, act)),
                    );
                }
                let notebooks = &self.situation.traits.notebooks;
                let is_bookkeeping = !edits.is_empty()
                    && edits.iter().all(|(reach, _)| {
                        reach
                            .path()
                            .is_some_and(|path| notebooks.iter().any(|notebook| is_notebook(path, notebook)))
                    });
                edits.into_iter().for_each(|(reach, act)| self.write(reach, act, None, viewer, cause));
                if is_bookkeeping {
                    self.deeds.retain(|deed| matches!(deed.row, Row::ChangesProtected { .. }));
                    self.footprint = Footprint { free: true, ..Footprint::default() };
                }
            }
            Action::Schedule { prompt } => {
                if let Some(command) = own::persons_command_in(prompt) {
                    self.add(
                        Row::ChangesGuard(format!("would send `phasewall {command}` in a person's name")),
                        cause,
                    );
                }
                self.stays_inside = false;
            }
            Action::Mcp { .. } | Action::Other => (self.footprint.opaque, self.stays_inside) = (true, false),
            _ => self.stays_inside = false,
        }
    }

    fn shell(&mut self, line: &'a str, analysis: &'a Analysis) {
        self.line = line;
        if analysis.effects().any(|effect| changes_files(&effect.kind)) {
            let notebooks = self.situation.traits.notebooks.iter();
            let in_place = |notebook: &PathBuf| {
                self.files
                    .resolve(notebook)
                    .filter(|folder| folder == notebook || !self.is_diverted(notebook))
            };
            let notebooks: Vec<PathBuf> = notebooks.filter_map(in_place).collect();
            self.zones.open.extend(notebooks);
            transfers::foresee(analysis, &self.zones, &mut self.files);
            self.find_moved_work(analysis);
        }
        let vouched: Vec<Entry> =
            self.situation.settings.read_only_commands.iter().map(|entry| Entry::new(entry)).collect();
        for step in transfers::steps(analysis) {
            let is_vouched = step.effect.normal_job
                && vouched.iter().any(|entry| entry.covers(&step.command.words).is_some());
            self.effect(step, is_vouched);
        }
        let is_errand = |kind: &EffectKind| match kind {
            EffectKind::AgentCommand => self.only_reads(),
            EffectKind::Inspect(_) | EffectKind::ReadsVariable(_) => true,
            kind => matches!(kind, EffectKind::Edit(_)) && self.only_reads(),
        };
        self.footprint.free = analysis.effects().any(|effect| effect.kind == EffectKind::AgentCommand)
            && analysis.effects().all(|effect| is_errand(&effect.kind));
        self.footprint.opaque |=
            self.deeds.iter().any(|deed| deed.row.is_unproven() || matches!(deed.row, Row::ChangesGit(_)));
    }

    /// `is_vouched` is set for a command that the settings call read-only.
    fn effect(&mut self, step: Step<'a>, is_vouched: bool) {
        let (cause, viewer) = (Cause::effect(step.effect, step.index), step.viewer);
        let row = match &step.effect.kind {
            EffectKind::Read(target) => {
                let shown = self.read(target, viewer, cause);
                // Such lines are too common to watch unless the phase is short of context.
                if self
                    .situation
                    .phase
                    .as_ref()
                    .is_some_and(|phase| phase.rules.context_budget_bytes.is_some_and(|bytes| bytes > 0))
                {
                    self.count_reading(&shown, Some(quoted(self.line)));
                }
                return;
            }
            EffectKind::Inspect(target) => return self.inspect(target, viewer),
            EffectKind::Fetch => return self.stays_inside = false,
            EffectKind::AgentCommand if self.replaces_the_run(step.command) => {
                Row::ChangesGuard("replaces the run".to_owned())
            }
            EffectKind::AgentCommand => return,
            EffectKind::Unproven(_) if self.may_be_persons_command(step.command) => {
                Row::ChangesGuard("may be one of phasewall's controls".to_owned())
            }
            EffectKind::Load(target) => return self.load(target, viewer, cause),
            EffectKind::Unproven(_) | EffectKind::Remote { .. } | EffectKind::GitState(_) if is_vouched => {
                return self.stays_inside = false;
            }
            EffectKind::Unproven(reason) => {
                if step.effect.normal_job {
                    self.load_from_words(step, cause);
                }
                Row::Unproven(reason.clone())
            }
            EffectKind::GitState(target) => return self.change_git(target, viewer, cause),
            EffectKind::Remote { publishes } => Row::ChangesRemote { publishes: *publishes },
            EffectKind::Signal(whom) if self.signals_phasewall(whom.as_deref()) => {
                Row::ChangesGuard("signals phasewall's own processes".to_owned())
            }
            EffectKind::Signal(_) => Row::Signals,
            EffectKind::Irreversible(loss) => Row::Irreversible(loss.clone()),
            EffectKind::UnseenCode => Row::UnseenCode,
            EffectKind::Unparsed(reason) => Row::Unparsed(reason.clone()),
            EffectKind::ShowsSecret(secret) => Row::ShowsSecret(format!("shows {secret}")),
            EffectKind::ReadsVariable(name) => Row::ReadsVariable(name.clone()),
            EffectKind::ChangesGuard(how) => Row::ChangesGuard(how.clone()),
            EffectKind::Create(_)
            | EffectKind::Edit(_)
            | EffectKind::Metadata { .. }
            | EffectKind::Remove { .. }
            | EffectKind::Copy { .. }
            | EffectKind::Move { .. }
            | EffectKind::Link { .. } => return self.change_files(step, cause),
        };
        self.add(row, cause);
    }

    fn change_git(&mut self, target: &Target, viewer: Viewer, cause: Cause<'a>) {
        for reach in self.files.reach(target, Last::Follow, viewer) {
            if reach.path().is_some_and(|path| self.anyone_writes(path)) {
                self.add(Row::WritesScratch, cause);
            } else {
                self.note_if_new(&reach);
                self.add(Row::ChangesGit(reach), cause);
            }
        }
    }

    pub fn show(&self, reach: &Reach) -> String {
        match reach {
            Reach::File(path) => self.zones.show(path),
            Reach::Tree { folder, names } if names.is_empty() => {
                format!("anything in {}", self.zones.show(folder))
            }
            Reach::Tree { folder, names } => format!("{} in {}", names.join(" or "), self.zones.show(folder)),
            Reach::Anywhere => "a path that is known only when the line runs".to_owned(),
        }
    }
}

/// With no run, the repository that the agent works in stands for the project.
fn repository_around(cwd: &Path, scratch: &[PathBuf], files: &Files) -> Option<PathBuf> {
    let mut folders = cwd.ancestors().take_while(|folder| !scratch.iter().any(|scratch| scratch == folder));
    files.resolve(folders.find(|folder| files.facts.kind(&folder.join(".git")).is_some())?)
}

fn target_of(path: &Path) -> Target {
    path.to_str().map_or(Target::Unknown, |path| Target::Path(path.to_owned()))
}

fn changes_files(kind: &EffectKind) -> bool {
    use EffectKind::{Copy, Create, Edit, Link, Metadata, Move, Remove};
    match kind {
        Edit(Target::Path(path)) => path != "/dev/null",
        _ => matches!(
            kind,
            Create(_) | Edit(_) | Metadata { .. } | Remove { .. } | Copy { .. } | Move { .. } | Link { .. }
        ),
    }
}
