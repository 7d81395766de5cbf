//! The other ways to spell a program's subcommands. They are listed in `tables/synonyms.table`.

use super::table::{Block, Rules, listed};

pub struct Synonyms(Rules);

impl Synonyms {
    pub fn of(program: &str) -> Self {
        Self(Block::case_in("synonyms", program).map(Rules::of).unwrap_or_default())
    }

    pub fn are_same(&self, one: &str, other: &str) -> bool {
        self.0.command(one).is_some_and(|names| names.matches(other))
    }

    /// Whether the word may stand before a subcommand and change nothing, as in `docker image push`.
    pub fn is_topic(&self, word: &str) -> bool {
        listed(self.0.topics, word)
    }
}
