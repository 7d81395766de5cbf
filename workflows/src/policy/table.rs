//! The policy's table: a deed is its row, and the phase is its column.

use std::path::Path;

use phasewall_parsers::{Command, Target};

use super::boundary::{Extent, Writable};
use super::code::{Code, Objection};
use super::deed::{Cause, Deed, Row, Write, quoted};
use super::lists::{self, Listing, Lists};
use super::paths::files::Reach;
use super::paths::zones;
use super::situation::Phase;
use super::survey::Survey;
use crate::definition::Unproven;
use crate::verdict::Decision;

const ASK_THE_USER: &str = "If it is really needed, ask the user to do it.";

pub enum Cell {
    Pass,
    /// It passes, and the kernel holds it to the phase.
    Confine,
    Object(Objection),
}

/// The rows that are the same in every phase. With no run, they are all that is left.
pub fn in_any_phase(deed: &Deed, in_run: bool) -> Option<Objection> {
    let cause = deed.cause;
    let objection = match &deed.row {
        Row::ShowsSecret(clause) => {
            let objection = Code::Secret.deny(format!("{}.", cause.does(clause)));
            return Some(
                objection.decided(Decision::Ask).instead("Work without the secret's value, or ask the user."),
            );
        }
        Row::Irreversible(loss) => Code::Irreversible
            .deny(format!("{}, which cannot be undone.", cause.does(loss)))
            .instead(ASK_THE_USER),
        Row::Unparsed(reason) => Code::Unparsed
            .deny(format!("This line cannot be read: {}.", reason.trim_end_matches('.')))
            .instead("Write it more simply, or as several calls."),
        Row::UnseenCode => Code::UnseenCode
            .deny(format!("{}.", cause.does("runs code that nobody has seen")))
            .instead("Save the code to a file, read it, and run it in a later call."),
        Row::ChangesProtected { by_name: false, .. } if !in_run => return None,
        Row::ChangesProtected { clause, by_name } => Code::Protected
            .deny(format!("{}.", cause.does(clause)))
            .instead(if *by_name { ASK_THE_USER } else { "Name the files, or work in a narrower folder." }),
        Row::ChangesGuard(how) => Code::ChangesGuard
            .deny(format!("{}, which only a person may do.", cause.does(how)))
            .instead(ASK_THE_USER),
        _ => return None,
    };
    Some(objection.decided(if in_run { Decision::Deny } else { Decision::Ask }))
}

pub struct Column<'a> {
    pub phase: &'a Phase<'a>,
    pub writable: Writable,
    pub lists: Lists<'a>,
    pub commands: &'a [Command],
    pub survey: &'a Survey<'a>,
}

impl Column<'_> {
    pub fn cell(&self, deed: &Deed) -> Cell {
        let cause = deed.cause;
        let objection = match &deed.row {
            Row::Writes(write) => self.write(write, cause),
            Row::Unproven(clause) => return self.unproven(Code::Unproven, clause, cause),
            Row::RunsScratch(clause) => return self.unproven(Code::ScratchCode, clause, cause),
            Row::ChangesGit(Reach::File(folder))
                if !self.holds(folder) && !self.is_in_repository_at(folder) =>
            {
                Some(outside(
                    &cause.does(&format!("changes the repository at {}", self.survey.zones.show(folder))),
                ))
            }
            Row::ChangesGit(_) => self.if_listed(Code::GitState, "changes the repository", cause),
            Row::ChangesRemote { .. } => {
                self.if_listed(Code::Remote, "changes something beyond this project's files", cause)
            }
            Row::Signals => self.if_listed(Code::Remote, "signals other processes", cause),
            Row::Irreversible(_) if !cause.is_redirect() && self.listing(cause) == Listing::Exact => None,
            Row::Irreversible(_) => in_any_phase(deed, true).map(|objection| {
                let exactly = lists::spelling(self.words(cause));
                objection
                    .remedy(format!("List exactly {} in the phase's `allowed_commands`.", quoted(&exactly)))
                    .phase_rule("allowed_commands", [exactly])
            }),
            _ => in_any_phase(deed, true),
        };
        objection.map_or(Cell::Pass, Cell::Object)
    }

    /// Whether a deed of another conversation's lands in this run's project.
    pub fn is_reached_by(&self, deed: &Deed) -> bool {
        let own = &self.survey.zones.projects;
        let is_ours = |path: &Path| {
            let depth = |roots| zones::root_of(roots, path).map(|root| root.as_os_str().len());
            self.holds(path) && depth(self.phase.projects) >= depth(own)
        };
        match &deed.row {
            Row::Writes(write) => write.touched.iter().any(|(path, extent)| {
                is_ours(path)
                    || (*extent == Extent::Tree
                        && self.phase.projects.iter().any(|project| project.starts_with(path)))
            }),
            Row::ChangesGit(reach) => reach.path().is_some_and(is_ours),
            Row::Unproven(_) => {
                let folders = deed
                    .cause
                    .command
                    .and_then(|index| self.commands.get(index))
                    .map(|command| &command.folders);
                folders.into_iter().flatten().any(|folder| {
                    matches!(folder, Target::Path(folder) if self.survey.files.resolve(Path::new(folder)).is_some_and(|folder| is_ours(&folder)))
                })
            }
            _ => false,
        }
    }

    fn write(&self, write: &Write, cause: Cause) -> Option<Objection> {
        let does = |shown: String| cause.does(&format!("{} {shown}", write.act.verb()));
        let does_it = || does(self.survey.show(&write.reach));
        let Some(path) = write.reach.path() else {
            return Some(
                Code::UnknownPath
                    .deny(format!("{}, so it could be any file.", does_it()))
                    .instead("Write the path out in the line. In the temp folder, work in a new folder."),
            );
        };
        if !self.holds(path) {
            let folder = path.parent().unwrap_or(path).display().to_string();
            return Some(outside(&does_it()).setting("writable_folders", folder));
        }
        let is_its_job = cause.normal_job && self.listing(cause) >= Listing::Listed;
        let leave = is_its_job.then(|| Writable::given_leave(self.phase.rules));
        let writable = leave.as_ref().unwrap_or(&self.writable);
        let is_refused = |(path, extent): &&(_, Extent)| {
            !zones::relative(self.phase.projects, Path::new(path))
                .is_some_and(|inside| writable.permits(inside, *extent))
        };
        if *writable == Writable::Nothing {
            let objection = Code::ReadOnlyPhase.deny(format!("{}, and this phase cannot write.", does_it()));
            return Some(
                objection
                    .remedy("Add `Edit` to the phase's `allowed_tools`.")
                    .phase_rule("allowed_tools", ["Edit"]),
            );
        }
        if let (Writable::Globs(globs), Some((refused, _))) =
            (writable, write.touched.iter().find(is_refused))
        {
            let (refused, globs) = (self.survey.zones.show(refused), super::paths::globs::summary(globs));
            let objection = Code::NotWritable
                .deny(format!("{}, and this phase writes only: {globs}.", does(refused.clone())));
            return Some(
                objection
                    .remedy(format!("Add {} to the phase's `writable`.", quoted(&refused)))
                    .phase_rule("writable", [refused]),
            );
        }
        if cause.command.is_none() || is_its_job {
            return None;
        }
        if write.edits_content
            && !self.phase.rules.shell_edits.unwrap_or(self.survey.situation.traits.shell_only)
        {
            let objection = Code::ShellEdit
                .deny(format!("{}, and this phase changes files only through the edit tools.", does_it()));
            return Some(
                objection
                    .instead("Use the Edit or Write tool for that.")
                    .remedy("Set `shell_edits: true` in the phase.")
                    .phase_rule("shell_edits", true),
            );
        }
        self.is_left_out(cause).then(|| self.not_listed(Code::NotListed, &does_it(), cause))
    }

    fn unproven(&self, code: Code, clause: &str, cause: Cause) -> Cell {
        let (phase, traits) = (self.phase, self.survey.situation.traits);
        let listing = self.listing(cause);
        let is_its_job = code == Code::Unproven && cause.normal_job && listing > Listing::Unlisted;
        if self.lists.is_closed && listing == Listing::Unlisted {
            return Cell::Object(self.not_listed(Code::NotListed, &cause.does(clause), cause));
        }
        if phase.hardened && !traits.confinable {
            let what = format!(
                "{}, and in this hardened run the kernel cannot hold this agent's shell.",
                cause.does(clause)
            );
            return Cell::Object(
                Code::Unconfined
                    .deny(what)
                    .instead("Ask the user to run `phasewall install` and then restart this agent.")
                    .remedy("Run `phasewall doctor`, which tells how to wire this host."),
            );
        }
        let by_default = if phase.hardened { Unproven::Confine } else { Unproven::Deny };
        let decision = match phase.rules.unproven.unwrap_or(by_default) {
            _ if is_its_job || self.is_free_to_run() => return Cell::Pass,
            Unproven::Confine if phase.hardened => return Cell::Confine,
            Unproven::Ask => Decision::Ask,
            Unproven::Confine | Unproven::Deny => Decision::Deny,
        };
        let what = format!("{}, and this phase runs only what is shown to fit it.", cause.does(clause));
        let objection = code.deny(what).decided(decision);
        Cell::Object(if code == Code::Unproven && cause.normal_job && !self.words(cause).is_empty() {
            let entry = lists::suggestion(self.words(cause));
            let remedy = format!(
                "Add {} to the phase's `allowed_commands` or, if it only reads, to `read_only_commands` in the settings; or start the run with `--hardened`.",
                quoted(&entry)
            );
            objection.remedy(remedy).setting("read_only_commands", entry)
        } else {
            let remedy = "Set `unproven: ask` in the phase, or start the run with `--hardened`.";
            objection.remedy(remedy).phase_rule("unproven", "ask")
        })
    }

    fn if_listed(&self, code: Code, clause: &str, cause: Cause) -> Option<Objection> {
        let is_listed = !cause.is_redirect() && self.listing(cause) >= Listing::Listed;
        (!self.is_free_to_run() && !is_listed).then(|| self.not_listed(code, &cause.does(clause), cause))
    }

    fn is_free_to_run(&self) -> bool {
        self.writable == Writable::Everything && !self.lists.is_closed
    }

    /// A redirect is the shell's doing, and leaves a read-only program what it is.
    fn is_left_out(&self, cause: Cause) -> bool {
        self.lists.is_closed && !cause.is_redirect() && self.listing(cause) < Listing::Listed
    }

    fn not_listed(&self, code: Code, does: &str, cause: Cause) -> Objection {
        let objection = code.deny(format!("{does}, and this phase does not list it."));
        match self.words(cause) {
            [] => objection,
            words => objection
                .remedy(format!(
                    "Add {} to the phase's `allowed_commands`.",
                    quoted(&lists::suggestion(words))
                ))
                .phase_rule("allowed_commands", [lists::suggestion(words)]),
        }
    }

    fn holds(&self, path: &Path) -> bool {
        zones::root_of(self.phase.projects, path).is_some()
    }

    /// The project may be one folder of a repository.
    fn is_in_repository_at(&self, folder: &Path) -> bool {
        let facts = self.survey.files.facts;
        let top = |project: &std::path::PathBuf| {
            project.ancestors().find(|top| facts.kind(&top.join(".git")).is_some()) == Some(folder)
        };
        self.phase.projects.iter().any(top)
    }

    fn listing(&self, cause: Cause) -> Listing {
        self.lists.listing(cause.command)
    }

    fn words(&self, cause: Cause) -> &[phasewall_parsers::Word] {
        cause.command.and_then(|index| self.commands.get(index)).map_or(&[], |command| &command.words)
    }
}

fn outside(does: &str) -> Objection {
    Code::Outside
        .deny(format!("{does}, which is outside the project."))
        .instead("Keep files of your own in the temp folder.")
        .remedy("Add its folder to `writable_folders` in the settings.")
}
