//! What the analysis of a line reports. The policy reads nothing else.

use serde::{Deserialize, Serialize};

/// Every command that a line may run, nested ones included, in source order.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    pub commands: Vec<Command>,
}

impl Analysis {
    pub fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.commands.iter().flat_map(|command| &command.effects)
    }
}

/// A byte range of the analysed line. Text inside a nested script maps to the word that holds it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

/// One simple command. With no effects it is proven to do nothing that the policy cares about.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Command {
    /// The program and its arguments, without assignments or redirects. Empty for effects that belong
    /// to no program, such as the redirect of a loop. A program named by a path in a system folder
    /// (`/usr/bin/git`) appears under its bare name.
    pub words: Vec<Word>,
    pub span: Span,
    /// The folders that it may run in.
    pub folders: Vec<Target>,
    pub within: Option<Within>,
    pub effects: Vec<Effect>,
}

/// The command that starts this one: `timeout` for the `make` of `timeout 9 make`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Within {
    /// An index into [`Analysis::commands`].
    pub parent: usize,
    /// Where this command's name stands among the parent's words, unless it came from a script.
    pub first_word: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Word {
    /// Exactly this one argument.
    Text(String),
    /// File names that match this pattern, none of which looks like a flag.
    Glob(String),
    /// Any number of arguments that are known only when the line runs. Holds the source text.
    Unknown(String),
}

impl Word {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Glob(_) | Self::Unknown(_) => None,
        }
    }
}

/// The files that an effect reaches. Paths are absolute but keep their `..`, because only the
/// policy can follow symlinks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Path(String),
    /// A bash pattern, in which a backslash quotes the next character.
    Glob(String),
    /// Anything at or below `folder`, or only the entries whose last name matches one of `names`.
    Below {
        folder: String,
        names: Vec<String>,
    },
    /// Counts as the worst that it could be.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Effect {
    pub kind: EffectKind,
    /// The part of the line to mark.
    pub span: Span,
    /// The cause as a denial names it: `sed -i`, `>`, `git push --force`.
    pub by: String,
    /// True for what the program is there to do, which listing it in `allowed_commands` permits.
    /// False for redirects, output flags, and variables or flags that make it run something else.
    pub normal_job: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EffectKind {
    /// Shows or sends the contents of a file.
    Read(Target),
    /// Looks at names, sizes or modes alone, or uses a key without showing it.
    Inspect(Target),
    /// Asks another machine or service, and changes nothing there.
    Fetch,
    /// Takes code or configuration from here: a script, a makefile, a repository's git settings.
    Load(Target),
    /// Makes an empty file or a folder, or leaves an existing one's contents as they are.
    Create(Target),
    /// Writes contents.
    Edit(Target),
    /// Changes mode, owner or times.
    Metadata {
        target: Target,
        recursive: bool,
    },
    Remove {
        target: Target,
        recursive: bool,
    },
    /// With `into`, a `to` that is a folder receives the file under its own name.
    Copy {
        from: Target,
        to: Target,
        into: bool,
    },
    Move {
        from: Target,
        to: Target,
        into: bool,
    },
    /// Makes `to` another name for `from`, so that a later write to one reaches the other.
    Link {
        from: Target,
        to: Target,
        into: bool,
    },
    /// Changes the index, refs or work tree of the repository at this folder.
    GitState(Target),
    /// Changes something that is not a file here: a remote, a cluster, a container, a service.
    /// `publishes` marks what pushes, publishes or deploys.
    Remote {
        publishes: bool,
    },
    /// Signals processes, each given by id or by a pattern for its name. `None` could be any.
    Signal(Option<Vec<String>>),
    /// Holds the reason, as a clause: "runs a script that phasewall cannot see into".
    Unproven(String),
    /// Holds what is lost, as a clause: "discards uncommitted changes".
    Irreversible(String),
    /// Runs code that nobody saw, such as a download piped to a shell.
    UnseenCode,
    /// Holds why the line cannot be read.
    Unparsed(String),
    /// Prints a credential without naming its file, as `gh auth token` does. Holds what it is.
    ShowsSecret(String),
    /// Reads this environment variable, or with `None` all of them.
    ReadsVariable(Option<String>),
    /// One of phasewall's commands that an agent may run in every phase.
    AgentCommand,
    /// Loosens or changes phasewall, or a setting that it protects. Holds a clause that says how.
    ChangesGuard(String),
}
