//! For workflow authors: `list`, `validate`, `graph` and `schema`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use phasewall_daemon::library::{self, Asker, Library, LibraryError, Standing};
use phasewall_daemon::trust;
use phasewall_protocol::Folders;
use phasewall_workflows::definition::{self, Diagnostic, Severity, printable};
use phasewall_workflows::graph::Graph;
use phasewall_workflows::yaml;
use serde_json::json;

use crate::exit::{self, NO};
use crate::here;
use crate::terminal::{say, say_json};

#[derive(clap::Subcommand)]
pub enum Authoring {
    /// List the workflows that can be started here
    List {
        /// Print one JSON array
        #[arg(long)]
        json: bool,
    },
    /// Check workflow files, and mark what is wrong with them
    Validate {
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// Print one JSON object for each finding
        #[arg(long)]
        json: bool,
    },
    /// Draw a workflow's phases and exits
    Graph {
        /// A name from `phasewall list`, or a workflow file
        #[arg(value_name = "NAME|FILE")]
        workflow: String,
        #[arg(long, value_enum, default_value_t = Format::Text)]
        format: Format,
    },
    /// Print the JSON Schema of a workflow file, for editors
    Schema,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Mermaid,
    Dot,
}

impl Authoring {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::List { json } => list(json)?,
            Self::Validate { files, json } => return validate(&files, json),
            Self::Graph { workflow, format } => graph(&workflow, format)?,
            Self::Schema => say(format!("{:#}", definition::schema()))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn list(as_json: bool) -> anyhow::Result<()> {
    let (folders, project) = (Folders::from_env()?, here::project()?);
    let listing = Library::open(&folders, &project).listing();
    if as_json {
        return Ok(say_json(&listing)?);
    }
    let width = listing.iter().map(|listed| listed.name.chars().count()).max().unwrap_or(0);
    for listed in listing {
        let path = printable(&listed.path.unwrap_or_default().to_string_lossy());
        let about = match listed.standing {
            Standing::Ready => printable(listed.description.as_deref().unwrap_or_default().trim()),
            Standing::Untrusted => {
                format!("Not trusted: read it, then run `{}`", library::trust_command(Path::new(&path)))
            }
            Standing::Invalid => {
                format!("Not valid: run `phasewall validate {}`", phasewall_parsers::quote(&path))
            }
        };
        say(format!("{:width$}  {:8}  {about}", printable(&listed.name), listed.origin).trim_end())?;
    }
    Ok(())
}

fn validate(files: &[PathBuf], as_json: bool) -> anyhow::Result<ExitCode> {
    let (folders, project) = (Folders::from_env()?, here::project()?);
    let (mut failure, mut has_faults) = (None, false);
    for file in files {
        let name = file.to_string_lossy();
        let text = match trust::read(file) {
            Ok(text) => text,
            Err(cause) => {
                failure = Some(exit::report(&LibraryError::Unreadable { path: file.clone(), cause }.into()));
                continue;
            }
        };
        let library = std::cell::LazyCell::new(|| Library::open(&folders, &project).beside(file));
        let diagnostics =
            definition::validate(&text, &mut |invoked| library.named(invoked).is_some()).diagnostics;
        let faults = diagnostics.iter().filter(|found| found.code.severity() > Severity::Warning).count();
        has_faults |= faults > 0;
        let text = yaml::normalize(&text);
        for diagnostic in &diagnostics {
            if as_json {
                say_json(&as_value(diagnostic, &name, &text))?;
            } else {
                say(diagnostic.render(&name, &text) + "\n")?;
            }
        }
        if !as_json {
            say(format!("{}: {}", printable(&name), tally(faults, diagnostics.len() - faults)))?;
        }
    }
    Ok(failure.unwrap_or(if has_faults { ExitCode::from(NO) } else { ExitCode::SUCCESS }))
}

fn as_value(diagnostic: &Diagnostic, file: &str, text: &str) -> serde_json::Value {
    let (line, column) = diagnostic.span.as_ref().map(|span| yaml::position(text, span.start)).unzip();
    let severity = if diagnostic.code.severity() == Severity::Warning { "warning" } else { "error" };
    json!({
        "file": file, "line": line, "column": column, "severity": severity,
        "code": diagnostic.code.name(), "message": diagnostic.message, "help": diagnostic.help,
    })
}

fn tally(errors: usize, warnings: usize) -> String {
    let counted = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let verdict = if errors == 0 { "valid".to_owned() } else { counted(errors, "error") };
    if warnings == 0 { verdict } else { format!("{verdict}, {}", counted(warnings, "warning")) }
}

fn graph(name_or_path: &str, format: Format) -> anyhow::Result<()> {
    let (_, workflow) = here::root_of(&here::sources(name_or_path, Asker::Reader)?)?;
    let graph = Graph::of(&workflow);
    Ok(say(match format {
        Format::Text => graph.to_text(),
        Format::Mermaid => graph.to_mermaid(),
        Format::Dot => graph.to_dot(),
    })?)
}
