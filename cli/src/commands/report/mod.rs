//! `phasewall report`

mod chart;
mod story;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use askama::Template;
use phasewall_daemon::audit::Break;
use phasewall_protocol::{ReadLog, RunId, RunView};
use phasewall_workflows::graph::Graph;

use crate::history::History;
use crate::terminal::{plain, say};
use chart::Chart;
use story::Story;

#[derive(clap::Args)]
pub struct Report {
    /// The HTML file to write
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// The run to report on [default: this project's last]
    #[arg(long, value_name = "ID")]
    run: Option<RunId>,
}

/// Askama escapes every value, and the page's own policy forbids scripts and fetches besides.
#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    run: &'a RunView,
    workflow: &'a str,
    story: &'a Story,
    chart: Option<Chart>,
    broken: Option<Break>,
}

impl Report {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let history = History::open()?;
        let past = history.run(self.run)?;
        let root = past.bundle.workflows.get(&past.bundle.root);
        let workflow = root.map_or(&past.view.workflow, |root| &root.id);
        let mut story = Story::default();
        let mut query = ReadLog { run: Some(past.view.id), ..ReadLog::default() };
        history.each(&mut query, |record| {
            story.add(&record, workflow);
            Ok(())
        })?;
        let chart = root.map(|root| Chart::of(&Graph::of(root), &story, &past.view.phase));
        let page = Page { run: &past.view, workflow, story: &story, chart, broken: history.verify()?.1 };
        fs::write(&self.output, plain(&page.render()?))
            .with_context(|| format!("cannot write {}", self.output.display()))?;
        say(format!("Wrote the report of run {} to {}.", past.view.id, self.output.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}
