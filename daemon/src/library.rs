//! Where workflows come from: the project, the user's config folder, then the built-ins.

use std::cell::OnceCell;
use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use phasewall_protocol::{Folders, Source};
use phasewall_workflows::definition::{self, BUILT_IN, LoadError, Workflow, printable};
use serde::Serialize;

use crate::trust;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    /// Starts a run, and trusts a file by naming its path.
    Person,
    /// Starts a run, by name alone.
    Agent,
    /// Only looks, as `check` and `graph` do, so trust is neither needed nor given.
    Reader,
}

#[derive(Debug, thiserror::Error)]
pub enum LibraryError {
    #[error("there is no workflow `{name}`{advice}")]
    NotFound { name: String, advice: String },
    #[error("cannot read {}: {cause}", printable(&.path.to_string_lossy()))]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot record that the file is trusted: {0}")]
    Unrecorded(io::Error),
    #[error("the workflow was not stored: {0}")]
    NotStored(String),
    #[error(transparent)]
    Invalid(#[from] LoadError),
    #[error("the workflow `{0}` is switched off by `meta.enabled: false`")]
    Disabled(String),
    #[error("an agent may start a workflow only by its name; a person can start this file by its path")]
    PathFromAgent,
    #[error(
        "{} is new or has changed, and is not trusted. It:\n  {}\nA person can read it and then run: {}",
        printable(&.path.to_string_lossy()), .powers.join("\n  "), trust_command(.path)
    )]
    Untrusted { path: PathBuf, text: String, powers: Vec<String> },
}

impl LibraryError {
    /// Whether the request made sense and the answer is no, which is exit code 1.
    pub fn is_refusal(&self) -> bool {
        !matches!(self, Self::NotFound { .. } | Self::Unreadable { .. } | Self::Unrecorded(_))
    }
}

/// In the order in which they are searched.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// Named by its path, or lying beside a file that was.
    Path,
    Project,
    User,
    BuiltIn,
    /// Written by an agent over MCP. It comes last, so it can hide nothing.
    Agent,
}

impl Origin {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Path => "file",
            Self::Project => "project",
            Self::User => "user",
            Self::BuiltIn => "built-in",
            Self::Agent => "agent",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Entry {
    /// The file's name without its extension.
    pub name: String,
    pub origin: Origin,
    /// `None` for a built-in.
    pub path: Option<PathBuf>,
    id: OnceCell<Option<String>>,
}

impl Entry {
    pub fn at(path: PathBuf, origin: Origin) -> Self {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, origin, path: Some(path), id: OnceCell::new() }
    }

    pub fn text(&self) -> Result<String, LibraryError> {
        match &self.path {
            Some(path) => {
                trust::read(path).map_err(|cause| LibraryError::Unreadable { path: path.clone(), cause })
            }
            None => {
                Ok(BUILT_IN.iter().filter(|(name, _)| *name == self.name).map(|(_, text)| *text).collect())
            }
        }
    }

    /// The file's text, and the workflow in it.
    pub fn load(&self) -> Result<(String, Workflow), LibraryError> {
        let text = self.text()?;
        let workflow = definition::load(&self.label(), &text)?;
        Ok((text, workflow))
    }

    /// Its path, or a built-in's name.
    pub fn label(&self) -> String {
        self.path.as_ref().map_or_else(|| self.name.clone(), |path| path.to_string_lossy().into_owned())
    }

    fn is_same_file(&self, other: &Self) -> bool {
        let resolved = |entry: &Self| entry.path.as_ref()?.canonicalize().ok();
        self.name == other.name && resolved(self) == resolved(other)
    }

    /// Statewright registers `stitch-debug-triage-v1` as `[stitch] debug-triage v1`, so only words count.
    fn is_also_called(&self, name: &str) -> bool {
        let id = || self.id.get_or_init(|| definition::id_of(&self.text().ok()?)).as_deref();
        let wanted = words(name);
        !wanted.is_empty() && (words(&self.name) == wanted || id().is_some_and(|id| words(id) == wanted))
    }
}

#[derive(Debug, Serialize)]
pub struct Listed {
    pub name: String,
    pub id: Option<String>,
    pub description: Option<String>,
    pub origin: &'static str,
    pub path: Option<PathBuf>,
    pub standing: Standing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Ready,
    Untrusted,
    Invalid,
}

pub struct Library<'a> {
    folders: &'a Folders,
    /// Where the workflows that agents wrote in this project are kept.
    agents_folder: PathBuf,
    entries: Vec<Entry>,
}

impl<'a> Library<'a> {
    pub fn open(folders: &'a Folders, project: &Path) -> Self {
        let built_in = BUILT_IN.iter().map(|(name, _)| Entry {
            name: (*name).to_owned(),
            origin: Origin::BuiltIn,
            path: None,
            id: OnceCell::new(),
        });
        let mut entries = files_in(&project_folder(project), Origin::Project);
        entries.extend(files_in(&folders.config.join("workflows"), Origin::User));
        entries.extend(built_in);
        let agents_folder = folders
            .state
            .join("workflows")
            .join(trust::digest(project.as_os_str().as_encoded_bytes()).split_at(16).0);
        entries.extend(files_in(&agents_folder, Origin::Agent));
        Self { folders, agents_folder, entries }
    }

    /// Also searches the folder of this file, before the others.
    #[must_use]
    pub fn beside(mut self, file: &Path) -> Self {
        let folder = Path::new(".").join(file.parent().unwrap_or(file)).canonicalize().ok();
        let is_searched =
            |entry: &Entry| entry.path.as_ref().and_then(|path| path.parent()?.canonicalize().ok()) == folder;
        if let Some(folder) = folder.as_ref().filter(|_| !self.entries.iter().any(is_searched)) {
            self.entries.splice(..0, files_in(folder, Origin::Path));
        }
        self
    }

    /// Every file, hidden ones too, in the order in which they are searched.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// File names come before ids, so no id can take the place of another workflow's name.
    pub fn named(&self, name: &str) -> Option<&Entry> {
        let by_file_name = self.entries.iter().find(|entry| entry.name == name);
        by_file_name.or_else(|| self.entries.iter().find(|entry| entry.is_also_called(name)))
    }

    /// As [`Self::named`]. `parent` is the workflow that invokes it, if one does.
    pub fn required(&self, name: &str, parent: Option<&str>) -> Result<&Entry, LibraryError> {
        self.named(name).ok_or_else(|| self.not_found(name, parent))
    }

    /// What each name stands for, without the workflows that are switched off.
    pub fn listing(&self) -> Vec<Listed> {
        let mut names = HashSet::new();
        let listed = self.entries.iter().filter(|entry| names.insert(&entry.name)).filter_map(|entry| {
            let (standing, workflow) = match entry.load() {
                Ok((_, workflow)) if workflow.meta.disabled => return None,
                Ok((text, workflow)) if self.vet(entry, &text, &workflow).is_ok() => {
                    (Standing::Ready, Some(workflow))
                }
                Ok((_, workflow)) => (Standing::Untrusted, Some(workflow)),
                Err(_) => (Standing::Invalid, None),
            };
            let (id, description) = workflow.map(|workflow| (workflow.id, workflow.meta.description)).unzip();
            let (name, origin, path) = (entry.name.clone(), entry.origin.as_str(), entry.path.clone());
            Some(Listed { name, id, description: description.flatten(), origin, path, standing })
        });
        listed.collect()
    }

    /// Stores an agent's workflow outside the project, which the agent's phase may not let it write.
    pub fn create(&self, name: &str, text: &str, overwrite: bool) -> Result<Entry, LibraryError> {
        let refuse = |why: String| Err(LibraryError::NotStored(printable(&why)));
        let is_plain =
            name.chars().all(|c| c.is_alphanumeric() || " -_.[]".contains(c)) && !name.starts_with('.');
        if !is_plain || words(name).is_empty() || name.len() > 100 {
            return refuse(
                "a name is up to 100 letters, digits, spaces, dots, dashes and underscores".into(),
            );
        }
        match self.named(name) {
            Some(taken) if taken.origin != Origin::Agent => {
                return refuse(format!(
                    "`{name}` is a {} workflow, so choose another name",
                    taken.origin.as_str()
                ));
            }
            Some(taken) if taken.name == name && !overwrite => {
                return refuse(format!("`{name}` exists, and `overwrite` is not set"));
            }
            _ => {}
        }
        let path = self.agents_folder.join(format!("{name}.yaml"));
        let written = Folders::make_private(&self.agents_folder).and_then(|()| fs::write(&path, text));
        written.map_or_else(|error| refuse(error.to_string()), |()| Ok(Entry::at(path, Origin::Agent)))
    }

    /// What a person would be trusting the file for. Empty if it needs no trust.
    pub fn powers(&self, entry: &Entry, workflow: &Workflow) -> Vec<String> {
        match entry.origin {
            Origin::User | Origin::BuiltIn => return Vec::new(),
            Origin::Agent => return workflow.powers().iter().map(|power| printable(power)).collect(),
            Origin::Path | Origin::Project => {}
        }
        let others = self.entries.iter().filter(|other| {
            (entry.origin..Origin::Agent).contains(&other.origin) && !other.is_same_file(entry)
        });
        let hidden = others.filter(|other| {
            words(&other.name) == words(&entry.name)
                || other.origin >= Origin::User
                    && (other.is_also_called(&entry.name) || other.is_also_called(&workflow.id))
        });
        let hides = hidden
            .map(|other| format!("stands in for the {} workflow `{}`", other.origin.as_str(), other.name));
        hides.chain(workflow.powers()).map(|power| printable(&power)).collect()
    }

    /// Refuses a file that needs trust and lacks it.
    pub fn vet(&self, entry: &Entry, text: &str, workflow: &Workflow) -> Result<(), LibraryError> {
        let Some(path) = entry.path.as_ref().filter(|path| !trust::is_trusted(self.folders, path, text))
        else {
            return Ok(());
        };
        let powers = self.powers(entry, workflow);
        if powers.is_empty() {
            return Ok(());
        }
        Err(LibraryError::Untrusted { path: path.clone(), text: text.to_owned(), powers })
    }

    fn not_found(&self, name: &str, parent: Option<&str>) -> LibraryError {
        let near = definition::nearest(name, self.entries.iter().map(|entry| entry.name.as_str()));
        let invoker = parent.map(|parent| format!(", which `{parent}` invokes")).unwrap_or_default();
        let advice = near.map_or("`phasewall list` shows those that exist".into(), |near| {
            format!("did you mean `{near}`?")
        });
        LibraryError::NotFound { name: printable(name), advice: printable(&format!("{invoker}; {advice}")) }
    }
}

/// The workflow, then each one that it invokes, directly or not, under the name in the `invoke`.
pub fn find(
    folders: &Folders,
    project: &Path,
    name_or_path: &str,
    asker: Asker,
) -> Result<Vec<Source>, LibraryError> {
    let mut library = Library::open(folders, project);
    let by_path = is_path(name_or_path) && library.entries.iter().all(|entry| entry.name != name_or_path);
    let first = if !by_path {
        library.required(name_or_path, None)?.clone()
    } else if asker == Asker::Agent {
        return Err(LibraryError::PathFromAgent);
    } else {
        library = library.beside(Path::new(name_or_path));
        Entry::at(name_or_path.into(), Origin::Path)
    };
    let mut sources: Vec<Source> = Vec::new();
    let first_name = if by_path { first.name.clone() } else { name_or_path.to_owned() };
    let mut pending = VecDeque::from([(first_name.clone(), &first)]);
    let mut seen = HashSet::from([first_name]);
    while let Some((name, entry)) = pending.pop_front() {
        let (text, workflow) = entry.load()?;
        if asker != Asker::Reader {
            if workflow.meta.disabled {
                return Err(LibraryError::Disabled(printable(&name)));
            }
            if by_path && sources.is_empty() {
                trust::grant(folders, Path::new(name_or_path), &text).map_err(LibraryError::Unrecorded)?;
            }
            library.vet(entry, &text, &workflow)?;
        }
        for invoked in workflow.invoked().into_iter().filter(|invoked| seen.insert((*invoked).to_owned())) {
            match library.named(invoked) {
                Some(child) => pending.push_back((invoked.to_owned(), child)),
                None if asker == Asker::Reader => {}
                None => return Err(library.not_found(invoked, Some(&name))),
            }
        }
        sources.push(Source { name, text });
    }
    Ok(sources)
}

/// Where a project keeps its own workflows.
fn project_folder(project: &Path) -> PathBuf {
    project.join(".phasewall/workflows")
}

/// The line that a person types to trust this file.
pub fn trust_command(path: &Path) -> String {
    let path = printable(&path.to_string_lossy());
    format!("phasewall trust {}", phasewall_parsers::quote(&path))
}

fn is_path(name: &str) -> bool {
    name.contains('/') || has_extension(Path::new(name))
}

fn has_extension(path: &Path) -> bool {
    path.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

fn files_in(folder: &Path, origin: Origin) -> Vec<Entry> {
    let listed = fs::read_dir(folder).into_iter().flatten().flatten();
    let visible = listed.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> =
        visible.map(|entry| entry.path()).filter(|path| has_extension(path) && path.is_file()).collect();
    paths.sort();
    paths.into_iter().map(|path| Entry::at(path, origin)).collect()
}

fn words(name: &str) -> Vec<String> {
    name.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}
