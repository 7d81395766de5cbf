//! One turn: reads a command, has it judged in the shell's real state, and prints what bash is to run.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use phasewall_parsers::Earlier;

use super::state::{PLAIN_PROMPTS, Report};
use super::terminal::Terminal;
use super::{aliases, input, phase};
use crate::confine::NOT_RUN;
use crate::shell::judge::Judge;
use crate::shell::{Fault, MAX_COMMAND_BYTES, tell};

/// Follows a command. It keeps what the driver's own steps would overwrite.
const KEEP: &str = r#"{ __pw_held=("$?" "$-" "$_" "${PIPESTATUS[@]}"); builtin set +xv; } 2>/dev/null"#;

/// `set -a` would hand them to every command.
const PRIVATE: &str = "builtin export -n __pw_last __pw_lines __pw_aliases";

/// `origin` is the folder in which the shell began, whose run holds it wherever it goes.
pub fn next(origin: PathBuf) -> Result<ExitCode, Fault> {
    let sent = std::fs::read("/dev/fd/9").unwrap_or_default();
    let sent = String::from_utf8_lossy(&sent);
    let Some(report) = Report::parse(&sent) else {
        tell("phasewall-sh can no longer tell the state of this shell, and ends it.");
        return Ok(ExitCode::FAILURE);
    };
    let terminal = report.is_interactive().then(Terminal::hold).flatten();
    let command = read(&report, terminal.as_ref());
    let mut turn = Turn { report: &report, setup: Vec::new() };
    let is_cut = terminal.as_ref().is_some_and(|terminal| terminal.has_overflowed);
    let judged = if is_cut { Err(Fault::Cut) } else { turn.judge(&command, origin) };
    let verdict = judged.unwrap_or_else(|fault| {
        fault.report();
        if command.is_last {
            turn.setup.push(format!("builtin trap - EXIT; builtin exit {NOT_RUN}"));
        }
        None
    });
    let code = turn.code(&command, verdict.as_deref());
    drop(terminal);
    Ok(if io::stdout().write_all(code.as_bytes()).is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read(report: &Report, terminal: Option<&Terminal>) -> input::Command {
    input::command(|is_first| {
        if !is_first && report.is_interactive() {
            _ = write!(io::stderr(), "{}", report.second_prompt);
        }
        terminal.map_or_else(input::plain_line, Terminal::line)
    })
}

struct Turn<'a> {
    report: &'a Report<'a>,
    /// Code of our own, to run before the command.
    setup: Vec<String>,
}

impl Turn<'_> {
    /// The text to run, or `None` for a denial.
    fn judge(&mut self, command: &input::Command, origin: PathBuf) -> Result<Option<String>, Fault> {
        let mut judge = Judge::here(Some(self.report.folder.as_ref()))?;
        judge.caller.origin = Some(origin);
        // A run may have become hardened since the shell began.
        judge.caller.traits.confinable = phasewall_sandbox::is_confined();
        let definitions = self.report.definitions();
        let expands_prompts = self.report.expands_prompts();
        let mut earlier =
            Earlier { definitions: &definitions, standing: &[], lives_on: true, expands_prompts };
        let mut standing = Vec::new();
        for held in self.report.standing() {
            if judge.would_pass(&held.code, earlier)? {
                standing.push(held.code);
            } else {
                tell(&format!(
                    "phasewall: this phase does not allow `{}`, so it has been undone.",
                    held.code
                ));
                self.setup.push(format!("{} || builtin exit {NOT_RUN}", held.undo));
            }
        }
        if command.bytes.len() > MAX_COMMAND_BYTES {
            return Err(Fault::TooLong);
        }
        let typed = str::from_utf8(&command.bytes).map_err(|_| Fault::NotText)?;
        if self.report.flags.contains('v') {
            _ = write!(io::stderr(), "{typed}");
        }
        let text = aliases::expand(typed, self.report.aliases);
        if text
            .lines()
            .all(|line| matches!(line.trim_start_matches([' ', '\t']).chars().next(), None | Some('#')))
        {
            return Ok(Some(String::new()));
        }
        self.setup.extend(phase::environment(&judge, self.report)?);
        let line = text.strip_suffix('\n').unwrap_or(&text);
        // A harness may have PROMPT_COMMAND paste a command's output into PS1, which bash would then run.
        let plain = Earlier { expands_prompts: false, ..earlier };
        let needs_plain =
            line.contains("PROMPT_COMMAND") && judge.doubts(line, earlier) > judge.doubts(line, plain);
        if needs_plain {
            earlier = plain;
        }
        let passes = judge.passes(line, Earlier { standing: &standing, ..earlier })?;
        self.setup.extend((passes && needs_plain).then(|| format!("builtin {PLAIN_PROMPTS}")));
        Ok(passes.then_some(text))
    }

    /// The command stands in braces, so that bash has read all of it before any of it runs.
    fn code(&self, command: &input::Command, text: Option<&str>) -> String {
        let report = self.report;
        // Each turn is line 1 to bash, and empty lines bring LINENO and its messages up to date.
        let (gap, lines) = match report.lines {
            _ if report.is_interactive() => ("\n".to_owned(), 0),
            0 => ("; ".to_owned(), command.lines),
            before => ("\n".repeat(before), before + command.lines),
        };
        let notes = format!("__pw_last=${{__pw_held[2]}} __pw_held=() __pw_lines={lines}; {PRIVATE}{gap}");
        let setup: String = self.setup.iter().map(|code| format!("{code}; ")).collect();
        let begin = setup + &self.resume(text);
        match text {
            // A second `exit` gets past the warning about stopped jobs.
            Some("") if command.is_last => format!("{notes}{begin}; builtin exit; builtin exit"),
            // What is left open at the end of the input must not take in our own code.
            Some(text) if command.is_last || text.ends_with("\\\n") => format!("{notes}{begin}; {text}"),
            Some(text) => format!("{notes}{{ {begin}; {text}\n{KEEP}; }}"),
            None => format!("{notes}{{ {begin}; {KEEP}; }}"),
        }
    }

    /// Gives `$?`, `$_`, `PIPESTATUS` and the options back as the last command left them.
    fn resume(&self, text: Option<&str>) -> String {
        let report = self.report;
        let flags: String = report.flags.chars().filter(|flag| "xvET".contains(*flag)).collect();
        let flags = if flags.is_empty() { flags } else { format!("builtin set -{flags}; ") };
        let status = if text.is_some() { report.status } else { NOT_RUN };
        let mut last = format!("__pw_return {status} \"$__pw_last\"");
        if report.pipe_status.len() > 1 && text.is_some_and(|text| text.contains("PIPESTATUS")) {
            let stages: Vec<_> =
                report.pipe_status.iter().map(|status| format!("builtin exit {status}")).collect();
            last = stages.join(" | ");
        }
        // A failure that is not the end of a list sets off `set -e` only where the command was denied.
        let spared = if status != 0 && text.is_some() { " && ((1))" } else { "" };
        format!("{{ {flags}{last}{spared}; }} 2>/dev/null")
    }
}
