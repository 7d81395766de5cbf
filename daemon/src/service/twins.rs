//! A hook that is installed twice reports each call twice. The second report gets the first one's answer.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use phasewall_protocol::Caller;

/// A twin follows within moments, so a few calls are enough to remember.
const REMEMBERED: usize = 128;

/// One report: which call it is about, and which installation of the hook made it.
pub struct Report {
    call: u64,
    wiring: String,
}

impl Report {
    /// `about` keeps calls apart even if a model gives them the same id.
    pub fn of(caller: &Caller, about: impl Hash) -> Option<Self> {
        let delivery = caller.delivery.as_ref()?;
        let mut hasher = DefaultHasher::new();
        (&caller.session, &caller.cwd, &delivery.call_id, about).hash(&mut hasher);
        Some(Self { call: hasher.finish(), wiring: delivery.wiring.clone() })
    }
}

pub struct Twins<Answer>(VecDeque<(Report, Answer)>);

impl<Answer> Default for Twins<Answer> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<Answer> Twins<Answer> {
    /// The answer that another installation got for the same call.
    pub fn take(&mut self, report: &Report) -> Option<Answer> {
        let twin =
            self.0.iter().rposition(|(other, _)| other.call == report.call && other.wiring != report.wiring);
        self.0.remove(twin?).map(|(_, answer)| answer)
    }

    pub fn remember(&mut self, report: Report, answer: Answer) {
        if self.0.len() == REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back((report, answer));
    }
}
