//! Reads the entries under `tables/`. `docs/programs.md` describes their notation.

static TEXT: &str = include_str!(concat!(env!("OUT_DIR"), "/tables.txt"));
static NAMES: &str = include_str!(concat!(env!("OUT_DIR"), "/names.txt"));
/// Sorted by name: the name's start and length in `NAMES`, and its entry's start in `TEXT`.
static INDEX: &[(u32, u32, u32)] = include!(concat!(env!("OUT_DIR"), "/index.rs"));

/// One line of a table, with the lines that are indented below it.
#[derive(Debug, Clone, Copy)]
pub struct Block {
    line: &'static str,
    body: &'static str,
}

impl Block {
    pub fn program(name: &str) -> Option<Self> {
        Self::named(name).filter(|block| block.line.starts_with("program "))
    }

    /// A program, or a group of lines that several entries share.
    pub fn named(name: &str) -> Option<Self> {
        let name_at = |start: u32, length: u32| NAMES.get(start as usize..(start + length) as usize);
        let found = INDEX.binary_search_by(|&(start, length, _)| name_at(start, length).cmp(&Some(name)));
        let &(_, _, start) = INDEX.get(found.ok()?)?;
        blocks(TEXT.get(start as usize..)?).next()
    }

    /// The first case of a group that fits `word`.
    pub fn case_in(group: &str, word: &str) -> Option<Self> {
        Rules::of(Self::named(group)?).command(word)
    }

    #[cfg(test)]
    pub fn all() -> impl Iterator<Item = Self> {
        blocks(TEXT)
    }

    /// The words after the line's keyword.
    pub fn words(self) -> impl Iterator<Item = &'static str> + Clone {
        self.line.split_ascii_whitespace().skip(1)
    }

    /// Whether it is the subcommand or case that fits all others.
    pub fn is_fallback(self) -> bool {
        self.words().any(|word| word == "*")
    }

    pub fn matches(self, word: &str) -> bool {
        self.words().any(|pattern| matches(pattern, word))
    }
}

/// Reads what the build script has packed.
fn blocks(mut text: &'static str) -> impl Iterator<Item = Block> {
    let mut take = move |length: usize| {
        let taken;
        (taken, text) = text.split_at_checked(length)?;
        Some(taken)
    };
    std::iter::from_fn(move || {
        let (line, body) = (take(5)?.parse().ok()?, take(5)?.parse().ok()?);
        Some(Block { line: take(line)?, body: take(body)? })
    })
}

/// Whether `word` fits a pattern in which `*` stands for any text.
pub fn matches(pattern: &str, word: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == word };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = word.strip_prefix(start).and_then(|word| word.strip_suffix(end));
    inner.is_some_and(|inner| inner.contains(middle))
}

/// Whether `word` fits one of these space-separated patterns.
pub fn listed(patterns: &str, word: &str) -> bool {
    patterns.split_ascii_whitespace().any(|pattern| matches(pattern, word))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    /// A value only if it is in the same word.
    Attached,
    Value,
    /// Two words, of which the acts apply to the second.
    Pair,
}

#[derive(Debug, Clone, Copy)]
pub struct FlagRule {
    pub name: &'static str,
    pub takes: Takes,
    pub acts: &'static str,
}

impl FlagRule {
    pub fn new(word: &'static str, acts: &'static str) -> Self {
        let endings = [("[=]", Takes::Attached), ("==", Takes::Pair), ("=", Takes::Value)];
        let found = endings.iter().find_map(|&(ending, takes)| Some((word.strip_suffix(ending)?, takes)));
        let (name, takes) = found.unwrap_or((word, Takes::Nothing));
        Self { name, takes, acts }
    }
}

/// Acts for the operands from `first` (counted from 0), or for that one alone.
#[derive(Debug, Clone, Copy)]
pub struct OperandRule {
    pub first: usize,
    pub onwards: bool,
    pub acts: &'static str,
}

/// How far the listed flags are all that there are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Coverage {
    /// A flag that is not listed is unproven.
    #[default]
    Closed,
    /// Every flag that does something is listed, so an unknown word might be one.
    Open,
    /// No flag does anything, so any word is fine.
    Plain,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Syntax {
    pub coverage: Coverage,
    /// Flags end at the first operand.
    pub ordered: bool,
    /// Long flags have one dash, and are neither bundled nor abbreviated.
    pub single_dash: bool,
    /// Long flags cannot be abbreviated.
    pub exact: bool,
    /// The first word may be a bundle of flags with no dash.
    pub old_style: bool,
    /// The flags stay valid after a subcommand.
    pub shared: bool,
    /// A later flag, such as `--no-dry-run`, can take this mode back.
    pub negatable: bool,
    /// It does its work even for `--help`.
    pub eager: bool,
    /// What follows `--` goes to a tool that reads the same flags.
    pub forwards: bool,
    /// `--NAME=WORD` is two words, even for a flag that takes no value.
    pub splits: bool,
    /// No flag is a digit.
    pub lettered: bool,
    /// Every word is an operand.
    pub raw: bool,
}

impl Syntax {
    fn set(&mut self, word: &str) -> Option<()> {
        match word {
            "closed" => self.coverage = Coverage::Closed,
            "open" => self.coverage = Coverage::Open,
            "plain" => self.coverage = Coverage::Plain,
            "ordered" => self.ordered = true,
            "single-dash" => self.single_dash = true,
            "exact" => self.exact = true,
            "abbreviated" => self.exact = false,
            "old-style" => self.old_style = true,
            "shared" => self.shared = true,
            "negatable" => self.negatable = true,
            "eager" => self.eager = true,
            "forwards" => self.forwards = true,
            "splits" => self.splits = true,
            "lettered" => self.lettered = true,
            "raw" => self.raw = true,
            _ => return None,
        }
        Some(())
    }
}

/// What one program, subcommand or mode says, without what its own subcommands and modes say.
#[derive(Debug, Default)]
pub struct Rules {
    pub syntax: Syntax,
    pub flags: Vec<FlagRule>,
    pub operands: Vec<OperandRule>,
    pub always: &'static str,
    pub does: &'static str,
    pub prints: &'static str,
    /// The flags with which what is known of its output still holds.
    pub keeps: &'static str,
    pub answers: &'static str,
    /// With this many operands it leaves its input alone.
    pub input: Option<usize>,
    /// Words that may stand before the subcommand, and only say what it acts on.
    pub topics: &'static str,
    pub commands: Vec<Block>,
    pub modes: Vec<Block>,
    /// A line that is not in the notation. A test keeps the tables free of them.
    pub fault: Option<&'static str>,
}

impl Rules {
    pub fn of(block: Block) -> Self {
        Self::default().with(block)
    }

    /// The rules of one of these rules' subcommands.
    pub fn below(self, command: Block) -> Self {
        let Syntax { coverage, single_dash, exact, shared, splits, .. } = self.syntax;
        let syntax = Syntax { coverage, single_dash, exact, shared, splits, ..Syntax::default() };
        let is_fallback = command.words().any(|word| word.contains('*'));
        let answers = if listed(self.answers, "-h") && !is_fallback { "-h" } else { "" };
        let mut rules = Self { syntax, answers, input: self.input, ..Self::default() }.with(command);
        if shared {
            rules.flags.extend(self.flags);
        }
        rules
    }

    /// The first subcommand or case that fits `word`.
    pub fn command(&self, word: &str) -> Option<Block> {
        self.commands.iter().copied().find(|command| command.matches(word))
    }

    fn with(mut self, block: Block) -> Self {
        self.add(block);
        self
    }

    fn add(&mut self, block: Block) {
        for child in blocks(block.body) {
            if self.add_line(child).is_none() {
                self.fault = Some(child.line);
            }
        }
    }

    fn add_line(&mut self, block: Block) -> Option<()> {
        let (subject, acts) = block.line.split_once(": ").unwrap_or((block.line, ""));
        let mut words = subject.split_ascii_whitespace();
        match words.next()? {
            "command" | "case" => self.commands.push(block),
            "with" => {
                self.modes.push(block);
                self.add_mode_flags(block);
            }
            "like" => self.add(Block::named(words.next()?)?),
            "options" => words.try_for_each(|word| self.syntax.set(word))?,
            "always" => self.always = acts,
            "does" => self.does = acts,
            "prints" => self.prints = acts,
            "topics" => self.topics = acts,
            "input" => self.input = Some(acts.parse().ok()?),
            "keeps" => self.keeps = acts,
            "answers" => self.answers = acts,
            "$*" => self.operands.push(OperandRule { first: 0, onwards: true, acts }),
            word if word.starts_with('$') => {
                let first = word.trim_matches(['$', '+']).parse::<usize>().ok()?.checked_sub(1)?;
                self.operands.push(OperandRule { first, onwards: word.ends_with('+'), acts });
            }
            word if word.starts_with('-') => {
                self.flags.extend(subject.split_ascii_whitespace().map(|word| FlagRule::new(word, acts)));
            }
            _ => return None,
        }
        Some(())
    }

    /// A flag that selects a mode need not be listed again.
    fn add_mode_flags(&mut self, mode: Block) {
        let flags = mode.words().filter(|word| word.starts_with('-')).map(|word| FlagRule::new(word, ""));
        self.flags.extend(flags.filter(|flag| !flag.name.contains('=')));
        for inner in blocks(mode.body).filter(|inner| inner.line.starts_with("with ")) {
            self.add_mode_flags(inner);
        }
    }
}
