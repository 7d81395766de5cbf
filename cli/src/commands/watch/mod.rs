//! `phasewall watch`

mod draw;
mod scene;

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use phasewall_protocol::{Caller, Client, RunId};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use crate::history::History;
use crate::person;
use scene::Scene;

const POLL: Duration = Duration::from_millis(150);
/// A daemon that hangs must not freeze the view for long.
const PATIENCE: Duration = Duration::from_secs(2);
const PAGE: isize = 10;

#[derive(clap::Args)]
pub struct Watch {
    /// Watch this run, and not the one that holds this folder
    #[arg(long, value_name = "ID")]
    run: Option<RunId>,
}

impl Watch {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if !io::stdout().is_terminal() {
            bail!("`watch` needs a terminal; `phasewall log --follow` does not");
        }
        let caller = person::caller()?;
        let caller = Caller { run: self.run.or(caller.run), ..caller };
        let history = History::open()?;
        if self.run.is_some() {
            history.run(self.run)?;
        }
        let mut scene = Scene::new(Client::from_env()?.with_deadline(PATIENCE), history, caller);
        let mut terminal = ratatui::try_init().context("cannot take over the terminal")?;
        let result = show(&mut terminal, &mut scene);
        ratatui::restore();
        result.map(|()| ExitCode::SUCCESS)
    }
}

/// Keys are read before the scene changes, so that each answers what was on the screen.
fn show(terminal: &mut DefaultTerminal, scene: &mut Scene) -> anyhow::Result<()> {
    scene.refresh();
    loop {
        terminal.draw(|frame| draw::draw(frame, scene))?;
        if event::poll(POLL)?
            && let Event::Key(KeyEvent { code, modifiers, kind: KeyEventKind::Press, .. }) = event::read()?
        {
            match code {
                KeyCode::Char('c') if modifiers == KeyModifiers::CONTROL => return Ok(()),
                // Ctrl-A and Ctrl-R mean something else to the fingers that type them.
                _ if !modifiers.is_empty() => {}
                KeyCode::Char('q') => return Ok(()),
                KeyCode::Char('a') => scene.answer(true),
                KeyCode::Char('r') => scene.answer(false),
                KeyCode::Up | KeyCode::Char('k') => scene.select(-1),
                KeyCode::Down | KeyCode::Char('j') => scene.select(1),
                KeyCode::PageUp => scene.select(-PAGE),
                KeyCode::PageDown => scene.select(PAGE),
                KeyCode::Esc | KeyCode::End => scene.selected = None,
                _ => {}
            }
        }
        scene.refresh();
    }
}
