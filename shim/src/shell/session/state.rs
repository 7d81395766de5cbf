//! What the real shell holds before a command, from the report that `__pw_next` sends.

use std::fs;
use std::os::unix::fs::MetadataExt;

use phasewall_parsers::{Progress, RESERVED_PREFIX, progress, quote, split_words};

/// Bash changes these by itself.
const AUTOMATIC: &str = "_ BASHOPTS BASHPID BASH_ALIASES BASH_ARGC BASH_ARGV BASH_CMDS BASH_COMMAND BASH_LINENO \
                         BASH_REMATCH BASH_SOURCE BASH_SUBSHELL COLUMNS DIRSTACK EPOCHREALTIME EPOCHSECONDS \
                         FUNCNAME HISTCMD LINENO LINES PIPESTATUS RANDOM SECONDS SHELLOPTS SRANDOM";
/// Bash acts on these without being asked.
const ACTIVE: &str = "BASH_COMPAT BASH_XTRACEFD EXECIGNORE GLOBIGNORE HISTFILE MAILPATH POSIXLY_CORRECT \
                      PROMPT_COMMAND PS0 PS1 PS2 PS4";

/// Has bash show its prompts with no `$` or backtick expanded.
pub const PLAIN_PROMPTS: &str = "shopt -u promptvars";

pub struct Report<'a> {
    pub pid: &'a str,
    pub status: u8,
    /// `$-` as the last command left it.
    pub flags: &'a str,
    pub pipe_status: Vec<u8>,
    /// How many lines of input the commands so far took.
    pub lines: usize,
    pub second_prompt: &'a str,
    /// The traps, options, variables and functions after the start-up files, which are the person's.
    start: &'a str,
    /// The files that were open then, one a line.
    files: &'a str,
    traps: &'a str,
    options: &'a str,
    variables: Vec<&'a str>,
    functions: &'a str,
    pub aliases: &'a str,
    pub folder: &'a str,
}

/// Something that acts by itself: the bash that set it up, and the bash that takes it away.
pub struct Standing {
    pub code: String,
    pub undo: String,
}

impl<'a> Report<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.split('\0');
        let (pid, status, flags) = (parts.next()?, parts.next()?.parse().ok()?, parts.next()?);
        let stages = parts.next()?.parse::<usize>().ok()?.checked_sub(3)?;
        Some(Self {
            pid,
            status,
            flags,
            pipe_status: parts.by_ref().take(stages).filter_map(|status| status.parse().ok()).collect(),
            lines: parts.next()?.parse().ok()?,
            second_prompt: parts.next()?,
            start: parts.next()?,
            files: parts.next()?,
            traps: parts.next()?,
            options: parts.next()?,
            variables: statements(parts.next()?),
            functions: parts.next()?,
            aliases: parts.next()?,
            folder: parts.next()?.strip_suffix('\n').unwrap_or_default(),
        })
        .filter(|_| parts.next().is_none())
    }

    fn changed(&self, entries: Vec<&'a str>) -> impl Iterator<Item = &'a str> {
        let is_old = |statement: &str| {
            self.start
                .match_indices(statement)
                .any(|(at, _)| matches!(self.start.as_bytes().get(at + statement.len()), None | Some(b'\n')))
        };
        entries.into_iter().filter(move |statement| !is_old(statement))
    }

    pub fn is_interactive(&self) -> bool {
        self.flags.contains('i')
    }

    pub fn expands_prompts(&self) -> bool {
        self.options.lines().all(|line| line != PLAIN_PROMPTS)
    }

    pub fn variable_names(&self) -> impl Iterator<Item = &'a str> {
        self.variables.iter().copied().filter_map(declared_name)
    }

    fn changed_variables(&self, active: bool) -> impl Iterator<Item = (&'a str, &'a str)> {
        let named =
            self.changed(self.variables.clone()).filter_map(|line| Some((declared_name(line)?, line)));
        named.filter(move |(name, _)| is_agents(name) && is_among(ACTIVE, name) == active)
    }

    /// The variables and functions that the agent has set or unset.
    pub fn definitions(&self) -> Vec<String> {
        let now: Vec<_> = self.variable_names().collect();
        let gone = self
            .start
            .lines()
            .filter_map(declared_name)
            .filter(|name| is_agents(name) && !now.contains(name));
        let variables = self.changed_variables(false).map(|(_, line)| line.to_owned());
        let functions = self.changed(statements(self.functions)).map(str::to_owned);
        gone.map(|name| format!("unset {}", quote(name))).chain(variables).chain(functions).collect()
    }

    pub fn standing(&self) -> Vec<Standing> {
        let pair = |code: &str, undo: String| Standing { code: code.to_owned(), undo };
        let last_word = |line: &str| quote(line.rsplit(' ').next().unwrap_or_default());
        let traps = self
            .changed(statements(self.traps))
            .filter(|line| !line.starts_with("trap -- - "))
            .map(|line| pair(line, format!("builtin trap - {}", last_word(line))));
        let options = self
            .changed(self.options.lines().collect())
            .filter(|line| !line.ends_with(" promptvars"))
            .map(|line| {
                let flipped = match line.split(' ').nth(1) {
                    Some("-o") => "set +o",
                    Some("+o") => "set -o",
                    Some("-s") => "shopt -u",
                    _ => "shopt -s",
                };
                pair(line, format!("builtin {flipped} {}", last_word(line)))
            });
        let variables = self
            .changed_variables(true)
            .map(|(name, line)| pair(line, format!("builtin unset {}", quote(name))));
        let mut files: Vec<_> =
            open_files(self.pid).filter(|file| !self.files.lines().any(|old| old == file.path)).collect();
        files.sort_by_key(|file| std::cmp::Reverse(file.number));
        let files = files.into_iter().map(|OpenFile { number, path, is_written }| {
            let code = format!("exec {number}{}{}", if is_written { ">>" } else { "<" }, quote(&path));
            let instead = if number == 1 { "&2" } else { "/dev/null" };
            // Behind `builtin`, the redirect would not last.
            pair(&code, format!("builtin unset -f exec && exec {number}>{instead}"))
        });
        traps.chain(options).chain(variables).chain(files).collect()
    }
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

fn is_agents(name: &str) -> bool {
    !name.starts_with(RESERVED_PREFIX) && !is_among(AUTOMATIC, name)
}

fn declared_name(line: &str) -> Option<&str> {
    line.strip_prefix("declare -").filter(|rest| !rest.starts_with('f'))?.split([' ', '=']).nth(1)
}

/// Splits what bash lists into its entries, some of which take several lines.
pub fn statements(listing: &str) -> Vec<&str> {
    let mut entries = Vec::new();
    let (mut start, mut end) = (0, 0);
    for line in listing.split_inclusive('\n') {
        end += line.len();
        let entry = listing.get(start..end).unwrap_or_default();
        let is_function = entry.lines().next().is_some_and(|first| first.ends_with(" () "));
        let is_whole = match line {
            _ if is_function && !line.starts_with('}') => false,
            _ if !is_function && !entry.contains("$'") => split_words(entry).is_some(),
            _ => matches!(progress(entry), Progress::Finished | Progress::Unclear),
        };
        if is_whole || end == listing.len() {
            entries.push(entry.trim_end_matches('\n'));
            start = end;
        }
    }
    entries
}

pub struct OpenFile {
    number: u32,
    pub path: String,
    is_written: bool,
}

/// The regular files that a process has open on descriptors 0 to 9. Only Linux tells.
pub fn open_files(process: &str) -> impl Iterator<Item = OpenFile> {
    (0..10).filter_map(move |number| {
        let link = format!("/proc/{process}/fd/{number}");
        fs::metadata(&link).ok().filter(|file| file.is_file() && file.nlink() > 0)?;
        let is_written = fs::symlink_metadata(&link).ok()?.mode() & 0o200 != 0;
        Some(OpenFile { number, path: fs::read_link(&link).ok()?.to_string_lossy().into_owned(), is_written })
    })
}
