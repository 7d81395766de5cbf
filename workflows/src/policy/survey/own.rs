//! Commands, signals and prompts that are aimed at phasewall itself.

use phasewall_parsers::{Command, Word, pattern};

use super::Survey;

const PROCESS_NAMES: [&str; 2] = ["phasewalld", "phasewall-hook"];
const PERSONS_COMMANDS: [&str; 9] =
    ["stop", "pause", "resume", "force", "approve", "reject", "trust", "uninstall", "daemon"];

impl Survey<'_> {
    pub(super) fn replaces_the_run(&self, command: &Command) -> bool {
        self.situation.phase.is_some() && command.words.get(1).and_then(Word::text) == Some("start")
    }

    /// `$(which phasewall) stop` hides the program, but not the line's mention of it.
    pub(super) fn may_be_persons_command(&self, command: &Command) -> bool {
        matches!(command.words.as_slice(), [Word::Unknown(_), Word::Text(verb), ..] if PERSONS_COMMANDS.contains(&verb.as_str()))
            && self.mentions_phasewall()
    }

    fn mentions_phasewall(&self) -> bool {
        let daemon = self.situation.places.daemon_pid;
        *self.mentions_daemon.get_or_init(|| {
            let mut numbers = self.line.split(|character: char| !character.is_ascii_digit());
            self.line.to_lowercase().contains("phasewal")
                || numbers.any(|number| daemon != 0 && number.parse() == Ok(daemon))
        })
    }

    /// Agents end their own servers by ids that a command looks up, so an unknown id is suspect only in
    /// a line that speaks of phasewall. A daemon that is killed all the same starts again, with its runs.
    pub(super) fn signals_phasewall(&self, whom: Option<&[String]>) -> bool {
        let daemon = self.situation.places.daemon_pid;
        let Some(whom) = whom else { return self.mentions_phasewall() };
        whom.iter().any(|one| match one.parse::<i64>() {
            Ok(id) => id == -1 || (daemon != 0 && id.unsigned_abs() == u64::from(daemon)),
            Err(_) => one.to_lowercase().split('|').any(selects_own_process),
        })
    }
}

/// Reads one alternative of a regular expression generously, as a bash pattern.
fn selects_own_process(expression: &str) -> bool {
    let mut bare = String::new();
    let mut marks = expression.chars();
    while let Some(mark) = marks.next() {
        match mark {
            '(' | ')' => {}
            '.' => bare.push('?'),
            '+' => bare.push('*'),
            '\\' => bare.extend(marks.next().map(|next| if next.is_alphanumeric() { '*' } else { next })),
            // What stands before these may be missing.
            '*' | '?' | '{' => {
                let start = if bare.ends_with(']') {
                    bare.rfind('[')
                } else {
                    bare.char_indices().last().map(|(at, _)| at)
                };
                bare.truncate(start.unwrap_or_default());
                bare.push('*');
                if mark == '{' {
                    marks.find(|mark| *mark == '}');
                }
            }
            _ => bare.push(mark),
        }
    }
    let start = bare.strip_prefix('^').map_or_else(|| format!("*{bare}"), String::from);
    let whole = start.strip_suffix('$').map_or_else(|| format!("{start}*"), String::from);
    expression.contains("phasewall") || PROCESS_NAMES.iter().any(|name| pattern::matches(&whole, name))
}

/// Finds `phasewall stop`, `/phasewall:approve` and their like.
pub fn persons_command_in(prompt: &str) -> Option<&'static str> {
    let prompt = prompt.to_lowercase();
    // Typed as the plugin's command, `start` replaces the run.
    if prompt.contains("phasewall:start") {
        return Some("start");
    }
    let words =
        || prompt.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut after_name = words().zip(words().skip(1)).filter(|(first, _)| *first == "phasewall");
    after_name.find_map(|(_, next)| PERSONS_COMMANDS.into_iter().find(|command| *command == next))
}
