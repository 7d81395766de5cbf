//! The seam between the shell, which computes words, and the programs, which give them meaning.

use crate::{EffectKind, Span, Surroundings, Target};

/// What is known of an argument after expansion.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Text(String),
    /// File names that match this pattern. The shell has checked that none can look like a flag.
    /// Without `many` it is one of them, as a loop's variable is.
    Glob {
        pattern: String,
        many: bool,
    },
    /// Paths that another command printed, none of which looks like a flag.
    Paths {
        target: Target,
        many: bool,
    },
    /// Digits, which are safe to put into arithmetic or a `sed` address.
    Integer,
    /// Known `pieces` with unknown text between them: `"a${x}b"` is `["a", "b"]`.
    Unknown {
        pieces: Vec<String>,
        gap: Gap,
        many: bool,
    },
}

/// The worst that the unknown parts of a word can hold, from safest to least safe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// One number at most.
    Digits,
    /// Numbers, one a line, as `seq` prints them.
    Numbers,
    /// One time stamp: digits, with any of `-_:TZ` after the first.
    Stamp,
    /// Never begins with `-`, even once split: a hash, a branch name, an absolute path.
    NoFlag,
    Anything,
    /// Anything, and it came from the network or a decoder.
    Unseen,
}

impl Gap {
    /// The least that covers both. A stamp is one word and numbers hold no letter, so neither does.
    pub fn or(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::Numbers, Self::Stamp) => Self::NoFlag,
            (_, worse) => worse,
        }
    }

    /// Whether it is one word that begins with a digit, and holds no slash, dot or quote.
    pub fn is_one_number_or_stamp(self) -> bool {
        matches!(self, Self::Digits | Self::Stamp)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Arg {
    pub value: Value,
    pub span: Span,
}

/// What is known of the bytes on a command's input or output.
#[derive(Debug, Clone, PartialEq)]
pub enum Stream {
    /// Nothing was piped or redirected in.
    Inherited,
    Text(String),
    File(Target),
    /// One path a line, none of which looks like a flag.
    Paths(Target),
    /// Lines of any text, each after a `key` and its `end`, as `grep -n` prints them.
    Keyed {
        key: Gap,
        end: char,
    },
    Unknown(Gap),
}

/// One simple command, about to be described.
#[derive(Debug, Clone)]
pub struct Invocation {
    /// The program's name, then its arguments.
    pub args: Vec<Arg>,
    pub stdin: Stream,
    /// Variables that the line itself exports to this command.
    pub variables: Vec<(String, Value)>,
}

/// A command or script that a program starts.
#[derive(Debug, Clone)]
pub struct Nested {
    pub code: Code,
    pub stdin: Stream,
    pub variables: Vec<(String, Value)>,
    /// Where it runs, if not where its parent does.
    pub folder: Option<Target>,
    /// It runs on another machine or in a container, so only its irreversible acts and phasewall's are kept.
    pub elsewhere: bool,
}

#[derive(Debug, Clone)]
pub enum Code {
    /// An argument vector. `first_word` is where it begins among the parent's words.
    Argv { args: Vec<Arg>, first_word: Option<usize> },
    /// Shell text, with its `$0`, `$1` and so on.
    Script { text: String, span: Span, parameters: Vec<Arg> },
}

/// What the shell offers to the description of a program.
pub trait Shell {
    fn surroundings(&self) -> &dyn Surroundings;
    /// The files that a value names: one target for each folder that the command may run in.
    fn targets(&self, value: &Value) -> Vec<Target>;
    /// Whether the line itself exports a variable, and does not only assign it.
    fn exports(&self, name: &str) -> bool;
    /// What is piped through a file such as `/dev/stdin`, or the `/dev/fd/63` that `<( … )` becomes.
    fn piped(&self, file: &Value) -> Option<Stream>;
    /// The program may have read part of this descriptor, or of any, so the next reader may begin anywhere.
    fn cut_input(&mut self, descriptor: Option<u32>);
    /// Whether an earlier command of the line saved something that it fetched to this file.
    fn was_downloaded(&self, file: &Target) -> bool;
    /// Records an effect of the command being described. See [`crate::Effect`] for the fields.
    fn report(&mut self, kind: EffectKind, span: Span, by: &str, normal_job: bool);
    /// Analyses what the program starts, and returns its output.
    fn run(&mut self, nested: Nested) -> Stream;
}
