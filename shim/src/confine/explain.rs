//! What the agent reads after the kernel has refused something.

use std::path::Path;

use phasewall_hosts::wording::{self, Way};
use phasewall_protocol::{KernelRefusal, RunView};
use phasewall_sandbox::{Change, Refusal};
use phasewall_workflows::definition::printable;
use phasewall_workflows::policy::Writable;

use super::caches;
use super::rights::{Rights, Why};

const MAX_SHOWN: usize = 5;
const MAX_GLOBS_SHOWN: usize = 4;

/// Sockets that the C library and loggers try, and do without.
const OPTIONAL_SOCKETS: [&str; 5] =
    ["/run/nscd", "/var/run/nscd", "/run/systemd", "/run/dbus", "/var/lib/sss"];
/// Places where programs try to leave settings, logs and statistics, and mostly do without.
const OPTIONAL_PLACES: [&str; 4] = ["/proc", "/sys", "/dev", "/run"];
const OPTIONAL_IN_HOME: [&str; 7] = [".cache", ".config", ".local", ".npm", ".cargo", ".rustup", ".pyenv"];

/// Ordered as they are shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Telling,
    /// Shown only if the command fails, since it may have had no effect.
    Doubtful,
}

pub struct Explanation {
    pub refusal: KernelRefusal,
    pub weight: Weight,
    advice: Advice,
}

#[derive(Clone, Copy, PartialEq)]
enum Advice {
    Transition,
    Say(&'static str),
}

/// `None` for a refusal that is known to be harmless.
pub fn explain(refusal: &Refusal, rights: &Rights) -> Option<Explanation> {
    let phase = rights.run().map_or("this run".into(), |run| format!("phase '{}'", run.phase));
    let telling = |code: &str, what: String, advice| Explanation {
        refusal: KernelRefusal { code: code.into(), subject: subject(refusal), what: printable(&what) },
        weight: Weight::Telling,
        advice,
    };
    let mut explanation = match refusal {
        Refusal::Change(path, change) => {
            // Settings of the process's own, such as the filter for its core dumps.
            if path.starts_with("/proc") && !path.starts_with("/proc/sys") {
                return None;
            }
            let (code, reason, advice) = match rights.check(path, *change).err()? {
                Why::Phase if caches::is_dispensable(path) => return None,
                Why::Phase => {
                    ("kernel-phase", format!("{phase} {}", limit(rights.writable())), Advice::Transition)
                }
                Why::Suspended => (
                    "kernel-phase",
                    "the phase has changed since this command began".into(),
                    Advice::Say("Start the command again."),
                ),
                Why::Protected => (
                    "kernel-protected",
                    format!("it is protected in {phase}, as in every other"),
                    Advice::Say("Only a person can change a protected path."),
                ),
                Why::Outside => (
                    "kernel-outside",
                    format!("it lies outside the project, where {phase} cannot write"),
                    Advice::Say("A person can open a folder with the setting `writable_folders`."),
                ),
            };
            telling(code, format!("{} {} was refused: {reason}.", verb(*change), show(path, rights)), advice)
        }
        Refusal::HardLinked(path) => telling(
            "kernel-hard-link",
            format!(
                "changing {} was refused in {phase}: it has other names, which would change too.",
                show(path, rights)
            ),
            Advice::Say("Replace a hard-linked file with a copy of itself, and change that."),
        ),
        Refusal::Socket(path) if OPTIONAL_SOCKETS.iter().any(|folder| path.starts_with(folder)) => {
            return None;
        }
        Refusal::Socket(path) => telling(
            "kernel-socket",
            format!(
                "using {} was refused in {phase}: the socket is not this command's own.",
                show(path, rights)
            ),
            Advice::Say("A person can open a socket with the setting `sockets`."),
        ),
        Refusal::Network => telling(
            "kernel-network",
            format!("an IP socket was refused: in {phase} this command runs without the network."),
            Advice::Say(
                "A command keeps the network if it is proven read-only, or listed in `allowed_commands`.",
            ),
        ),
        Refusal::Signal(pid) => telling(
            "kernel-signal",
            format!(
                "a signal to process {pid} was refused in {phase}: no confined command of this project started it."
            ),
            Advice::Say("Ask a person to end a process that you did not start."),
        ),
        Refusal::Ended { pid, path } => telling(
            "kernel-ended",
            format!(
                "process {pid} was ended: it held {} open, which {phase} cannot write.",
                show(path, rights)
            ),
            Advice::Say("Send a background job's output to a temp folder, so that it outlives the phase."),
        ),
    };
    if matches!(refusal, Refusal::Change(path, _) if is_optional(path, rights)) {
        explanation.weight = Weight::Doubtful;
    }
    Some(explanation)
}

/// The lines for stderr: what was refused, and then each way on once.
pub fn words(explanations: &[Explanation], run: Option<&RunView>, way: Way) -> String {
    let (shown, rest) = explanations.split_at(explanations.len().min(MAX_SHOWN));
    let mut lines: Vec<_> = shown.iter().map(|shown| format!("phasewall: {}", shown.refusal.what)).collect();
    if !rest.is_empty() {
        lines.push(format!("phasewall: {} more refusals are in `phasewall log`.", rest.len()));
    }
    let mut advised = Vec::new();
    for advice in shown.iter().map(|shown| shown.advice) {
        if !advised.contains(&advice) {
            advised.push(advice);
            match advice {
                Advice::Say(text) => lines.push(text.into()),
                Advice::Transition => {
                    lines.push("The kernel enforces this, so no other way of writing it will work.".into());
                    lines.extend(run.map(|run| wording::way_on(run, way)).unwrap_or_default());
                }
            }
        }
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn subject(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Change(path, _)
        | Refusal::HardLinked(path)
        | Refusal::Socket(path)
        | Refusal::Ended { path, .. } => path.display().to_string(),
        Refusal::Network => "network".into(),
        Refusal::Signal(pid) => format!("process {pid}"),
    }
}

fn verb(change: Change) -> &'static str {
    match change {
        Change::Write => "writing",
        Change::MakeFolder => "making or changing",
        Change::Remove | Change::RemoveFolder => "removing or replacing",
        Change::Link => "making the link",
    }
}

fn limit(writable: &Writable) -> String {
    match writable {
        Writable::Globs(globs) if !globs.is_empty() => {
            let (shown, rest) = globs.split_at(globs.len().min(MAX_GLOBS_SHOWN));
            format!("may write only {}{}", shown.join(", "), if rest.is_empty() { "" } else { ", …" })
        }
        _ => "cannot write".into(),
    }
}

fn is_optional(path: &Path, rights: &Rights) -> bool {
    match rights.project_of(path) {
        // `git status` refreshes the index if it can.
        Some(_) => path.ends_with(".git/index.lock"),
        None => {
            path.ends_with("index.lock")
                || caches::is_dispensable(path)
                || OPTIONAL_PLACES.iter().any(|place| path.starts_with(place))
                || OPTIONAL_IN_HOME.iter().any(|place| path.starts_with(rights.home().join(place)))
        }
    }
}

fn show(path: &Path, rights: &Rights) -> String {
    let in_project = rights.project_of(path).and_then(|project| path.strip_prefix(project).ok());
    match (in_project, path.strip_prefix(rights.home())) {
        (Some(inside), _) if !inside.as_os_str().is_empty() => inside.display().to_string(),
        (_, Ok(inside)) => Path::new("~").join(inside).display().to_string(),
        _ => path.display().to_string(),
    }
}
