//! Where workflows come from: the project, the user's config folder, then the built-ins.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::{fs, io};

use phasewall_protocol::{Folders, Source};
use phasewall_workflows::definition::{self, BUILT_IN, LoadError, Workflow, printable};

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
}

impl Origin {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Path => "file",
            Self::Project => "project",
            Self::User => "user",
            Self::BuiltIn => "built-in",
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

    /// Statewright registers `stitch-debug-triage-v1` as `[stitch] debug-triage v1`, so only words count.
    fn is_also_called(&self, name: &str) -> bool {
        let id = || self.id.get_or_init(|| definition::id_of(&self.text().ok()?)).as_deref();
        let wanted = words(name);
        !wanted.is_empty() && (words(&self.name) == wanted || id().is_some_and(|id| words(id) == wanted))
    }
}

pub struct Library<'a> {
    folders: &'a Folders,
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
        Self { folders, entries }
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

    /// What a person would be trusting the file for. Empty if it needs no trust.
    pub fn powers(&self, entry: &Entry, workflow: &Workflow) -> Vec<String> {
        if entry.origin >= Origin::User {
            return Vec::new();
        }
        let others =
            self.entries.iter().filter(|other| other.origin >= entry.origin && other.path != entry.path);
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
        library.named(name_or_path).ok_or_else(|| library.not_found(name_or_path, None))?.clone()
    } else if asker == Asker::Agent {
        return Err(LibraryError::PathFromAgent);
    } else {
        library = library.beside(Path::new(name_or_path));
        Entry::at(name_or_path.into(), Origin::Path)
    };
    let mut sources: Vec<Source> = Vec::new();
    let mut pending = VecDeque::from([(first.name.clone(), &first)]);
    let mut seen = std::collections::HashSet::from([first.name.clone()]);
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
pub fn project_folder(project: &Path) -> PathBuf {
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
