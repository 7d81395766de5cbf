//! `phasewall check`

use std::process::ExitCode;
use std::time::Duration;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::bail;
use phasewall_daemon::disk::Disk;
use phasewall_daemon::library::Asker;
use phasewall_daemon::{places, settings};
use phasewall_hosts::Machine;
use phasewall_parsers::{Analysis, EffectKind, Span, Target};
use phasewall_protocol::{Caller, Client, Judge, Status};
use phasewall_sandbox::last_words;
use phasewall_workflows::call::{Action, Call, Traits};
use phasewall_workflows::classes::Classes;
use phasewall_workflows::policy::{self, Phase, Situation};
use phasewall_workflows::verdict::{Decision, Finding, Verdict};
use serde_json::json;

use crate::terminal::{plain, say, say_json};
use crate::{exit, here, person};

const PARSER_DEADLINE: Duration = Duration::from_secs(5);
const MAX_EFFECTS_SHOWN: usize = 40;

#[derive(clap::Args)]
pub struct Check {
    /// Judge by this workflow, a name or a file, and not by the current run
    #[arg(long, value_name = "NAME|FILE")]
    workflow: Option<String>,
    /// The phase of that workflow [default: its first]
    #[arg(long, requires = "workflow")]
    phase: Option<String>,
    /// Judge as in a hardened run of that workflow
    #[arg(long, requires = "workflow")]
    hardened: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// The shell line, as one argument
    line: String,
}

struct Judged {
    verdict: Verdict,
    /// The workflow and the phase, or `None` with no run.
    place: Option<(String, String)>,
    /// The ways on from the phase: each event, and where it leads.
    exits: Vec<(String, String)>,
}

impl Check {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let traits = Traits { can_ask: true, confinable: true, ..Traits::default() };
        let (client, caller) = (Client::from_env()?, Caller { traits, ..person::caller()? });
        let failure = "deny: the parser crashed on this line or outran its watchdog\n";
        last_words::arm(failure, exit::NO.into(), PARSER_DEADLINE);
        let analysis = phasewall_parsers::analyze(&self.line, &Machine::at(&caller.cwd));
        last_words::disarm();
        let action = Action::Shell { line: self.line.clone(), analysis: analysis.clone() };
        let call = Call { tool: "Bash".to_owned(), cwd: caller.cwd.clone(), action };
        let judged = match &self.workflow {
            Some(workflow) => self.by_workflow(workflow, &client, &caller, &call)?,
            None => by_current_run(&client, caller, call)?,
        };
        let verdict = &judged.verdict;
        if self.json {
            let (workflow, phase) = judged.place.unzip();
            say_json(&json!({
                "verdict": verdict.decision,
                "code": verdict.findings.first().map(|finding| &finding.code),
                "workflow": workflow,
                "phase": phase,
                "confine": verdict.confine,
                "findings": verdict.findings,
                "commands": analysis.commands,
            }))?;
        } else {
            say(explanation(&self.line, &analysis, &judged))?;
        }
        Ok(if verdict.decision == Decision::Deny { ExitCode::from(exit::NO) } else { ExitCode::SUCCESS })
    }

    fn by_workflow(
        &self,
        name: &str,
        client: &Client,
        caller: &Caller,
        call: &Call,
    ) -> anyhow::Result<Judged> {
        let (folders, project) = (client.folders(), here::project()?);
        let (_, workflow) = here::root_of(&here::sources(name, Asker::Reader)?)?;
        let phase = self.phase.as_ref().unwrap_or(&workflow.initial);
        let Some(state) = workflow.states.get(phase) else {
            let phases: Vec<&str> = workflow.states.keys().map(String::as_str).collect();
            bail!("'{}' has no phase '{phase}'. Its phases are: {}", workflow.id, phases.join(", "));
        };
        let settings = settings::load(folders, Some(&project))?;
        let final_rules = policy::read_only_rules();
        let rules = if state.is_final { &final_rules } else { &state.rules };
        let classes = Classes::detect(&project, &settings.commands, &Disk);
        let fresh = Phase::fresh(phase, rules, std::slice::from_ref(&project), &classes);
        let situation = Situation {
            phase: Some(Phase { hardened: self.hardened, ..fresh }),
            neighbours: Vec::new(),
            settings: &settings,
            places: &places::find(folders, phasewall_hosts::protected_paths(&folders.home), 0),
            traits: &caller.traits,
        };
        let (mut verdict, _) = policy::judge(call, &situation, &Disk);
        verdict.notices.extend(settings.warnings.iter().cloned());
        let exits = state.on.iter().filter_map(|(event, choices)| {
            let target = choices.first()?.destination.targets().into_iter().next()?;
            Some((event.clone(), target.to_string()))
        });
        Ok(Judged { verdict, place: Some((workflow.id.clone(), phase.clone())), exits: exits.collect() })
    }
}

fn by_current_run(client: &Client, caller: Caller, call: Call) -> anyhow::Result<Judged> {
    let ruling = client.ask(Judge { caller: caller.clone(), call, dry_run: true })?;
    let run = client.ask(Status { caller })?.filter(|run| run.status.is_in_force());
    let exits =
        run.iter().flat_map(|run| &run.exits).map(|exit| (exit.event.clone(), exit.target.clone())).collect();
    Ok(Judged { verdict: ruling.verdict, place: run.map(|run| (run.workflow, run.phase)), exits })
}

fn explanation(line: &str, analysis: &Analysis, Judged { verdict, place, exits }: &Judged) -> String {
    let place = place
        .as_ref()
        .map_or("with no run".to_owned(), |(workflow, phase)| format!("in '{phase}' of {workflow}"));
    let mut parts = vec![format!("{} {place}", verdict.decision.as_str())];
    if verdict.confine && verdict.decision == Decision::Pass {
        parts.push("The kernel holds it to the phase, with no IP sockets.".to_owned());
    }
    parts.extend(verdict.findings.iter().map(|finding| marked(line, finding)));
    parts.extend(verdict.notices.iter().map(|notice| format!("Note: {notice}")));

    let mut effects: Vec<String> =
        analysis.effects().map(|effect| format!("  `{}` {}", effect.by, described(&effect.kind))).collect();
    effects.dedup();
    if effects.len() > MAX_EFFECTS_SHOWN {
        let more = effects.drain(MAX_EFFECTS_SHOWN..).count();
        effects.push(format!("  and {more} more"));
    }
    parts.push(if effects.is_empty() {
        "Effects: none".to_owned()
    } else {
        format!("Effects:\n{}", effects.join("\n"))
    });
    if verdict.decision == Decision::Deny && !exits.is_empty() {
        let exits: Vec<String> =
            exits.iter().map(|(event, target)| format!("{event} (to {target})")).collect();
        parts.push(format!("Ways on: {}", exits.join(", ")));
    }
    parts.join("\n\n")
}

fn marked(line: &str, finding: &Finding) -> String {
    // Spelling out escapes lengthens the line, so the mark moves with it.
    let offset = |byte: usize| plain(line.get(..line.floor_char_boundary(byte)).unwrap_or(line)).len();
    let Span { start, end } = finding.span.unwrap_or(Span { start: 0, end: line.len() });
    let snippet = Snippet::source(plain(line))
        .annotation(AnnotationKind::Primary.span(offset(start)..offset(end.max(start))));
    let title = Level::ERROR
        .with_name(finding.decision.as_str())
        .primary_title(plain(&finding.what))
        .id(&finding.code);
    let instead =
        finding.instead.iter().map(|advice| Level::HELP.with_name("instead").message(plain(advice)));
    let remedy =
        finding.remedy.iter().map(|advice| Level::HELP.with_name("to allow it").message(plain(advice)));
    Renderer::plain().render(&[title.element(snippet).elements(instead.chain(remedy))])
}

fn described(effect: &EffectKind) -> String {
    let deep = |recursive: &bool| if *recursive { " and all below" } else { "" };
    match effect {
        EffectKind::Read(target) => format!("reads {}", shown(target)),
        EffectKind::Inspect(target) => format!("looks at {}", shown(target)),
        EffectKind::Fetch => "asks another machine or service".to_owned(),
        EffectKind::Load(target) => format!("takes code or settings from {}", shown(target)),
        EffectKind::Create(target) => format!("creates {}", shown(target)),
        EffectKind::Edit(target) => format!("writes {}", shown(target)),
        EffectKind::Metadata { target, recursive } => {
            format!("changes the metadata of {}{}", shown(target), deep(recursive))
        }
        EffectKind::Remove { target, recursive } => format!("removes {}{}", shown(target), deep(recursive)),
        EffectKind::Copy { from, to, .. } => format!("copies {} to {}", shown(from), shown(to)),
        EffectKind::Move { from, to, .. } => format!("moves {} to {}", shown(from), shown(to)),
        EffectKind::Link { from, to, .. } => format!("links {} to {}", shown(to), shown(from)),
        EffectKind::GitState(target) => format!("changes the repository at {}", shown(target)),
        EffectKind::Remote { publishes: true } => "pushes, publishes or deploys".to_owned(),
        EffectKind::Remote { publishes: false } => "changes something that is not a file here".to_owned(),
        EffectKind::Signal(Some(whom)) => format!("signals {}", whom.join(", ")),
        EffectKind::Signal(None) => "signals a process".to_owned(),
        EffectKind::Unproven(clause)
        | EffectKind::Irreversible(clause)
        | EffectKind::ChangesGuard(clause) => clause.clone(),
        EffectKind::UnseenCode => "runs code that nobody has seen".to_owned(),
        EffectKind::Unparsed(reason) => format!("cannot be read: {reason}"),
        EffectKind::ShowsSecret(secret) => format!("shows {secret}"),
        EffectKind::ReadsVariable(Some(name)) => format!("reads the variable {name}"),
        EffectKind::ReadsVariable(None) => "reads the whole environment".to_owned(),
        EffectKind::AgentCommand => "is one of phasewall's commands for agents".to_owned(),
    }
}

fn shown(target: &Target) -> String {
    let from_here = |path: &str| {
        let here = std::env::current_dir().unwrap_or_default();
        match std::path::Path::new(path).strip_prefix(here).ok().and_then(|inside| inside.to_str()) {
            Some("") => ".".to_owned(),
            inside => inside.unwrap_or(path).to_owned(),
        }
    };
    match target {
        Target::Path(path) | Target::Glob(path) => from_here(path),
        Target::Below { folder, names } if names.is_empty() => format!("anything in {}", from_here(folder)),
        Target::Below { folder, names } => format!("{} in {}", names.join(" or "), from_here(folder)),
        Target::Unknown => "an unknown path".to_owned(),
    }
}
