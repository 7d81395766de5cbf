//! What a tool gives back: a result, or a question that only the person may answer.

use std::collections::VecDeque;

use phasewall_protocol::proof;
use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequest, InputRequiredResult,
    InputResponses,
};
use rmcp::service::{RequestContext, RoleServer};
use serde_json::{Value, json};

use crate::terminal::plain;

const FIELD: &str = "approve";
const MAX_WAITING: usize = 64;

pub enum Outcome {
    Done(Value),
    Ask(Question),
}

/// `Unanswered` covers a dismissed prompt, a client that cannot ask, and one that has nobody to ask.
#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    Given,
    Refused,
    Unanswered,
}

type Sequel = Box<dyn FnOnce(Consent) -> anyhow::Result<Outcome> + Send>;

pub struct Question {
    message: String,
    pub then: Sequel,
}

impl Outcome {
    /// `command` does at a terminal what a yes does here.
    pub fn ask(
        message: &str,
        command: &str,
        then: impl FnOnce(Consent) -> anyhow::Result<Self> + Send + 'static,
    ) -> Self {
        Self::Ask(Question {
            message: plain(&format!("{message}\n\nIn a terminal: {command}")),
            then: Box::new(then),
        })
    }

    /// Does `act` if the person agrees to `wish`, such as "pause the run", and is a refusal otherwise.
    pub fn with_consent(
        wish: &str,
        command: String,
        act: impl FnOnce() -> anyhow::Result<Self> + Send + 'static,
    ) -> Self {
        Self::ask(&format!("The agent asks to {wish}"), &command.clone(), move |consent| match consent {
            Consent::Given => act(),
            Consent::Refused => {
                anyhow::bail!("The person said no, so nothing has changed. They can still run: {command}")
            }
            Consent::Unanswered => {
                anyhow::bail!(
                    "Only a person may do that, and nobody agreed, so nothing has changed. A person can run: {command}"
                )
            }
        })
    }
}

impl Question {
    /// A form with a field to set, since some clients accept an empty one without asking anybody.
    pub fn form(&self) -> anyhow::Result<ElicitRequestParams> {
        let field = json!({ "type": "boolean", "title": "Approve", "description": "Whether phasewall should go ahead" });
        let schema = json!({ "type": "object", "properties": { FIELD: field }, "required": [FIELD] });
        let (message, requested_schema) = (self.message.clone(), serde_json::from_value(schema)?);
        Ok(ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema })
    }
}

impl From<Option<ElicitResult>> for Consent {
    fn from(answer: Option<ElicitResult>) -> Self {
        let accepted = answer.filter(|answer| answer.action == ElicitationAction::Accept);
        match accepted.and_then(|answer| answer.content?.get(FIELD)?.as_bool()) {
            Some(true) => Self::Given,
            Some(false) => Self::Refused,
            None => Self::Unanswered,
        }
    }
}

pub fn can_ask(context: &RequestContext<RoleServer>) -> bool {
    let modes = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    modes.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// From protocol 2026-07-28 a server sends no requests: it returns the question, and the client calls again.
#[derive(Default)]
pub struct Waiting(VecDeque<(String, Question)>);

impl Waiting {
    pub fn hold(&mut self, question: Question) -> anyhow::Result<InputRequiredResult> {
        let (token, request) =
            (proof::nonce()?, InputRequest::Elicitation(ElicitRequest::new(question.form()?)));
        self.0.truncate(MAX_WAITING);
        self.0.push_front((token.clone(), question));
        Ok(InputRequiredResult::new(Some([(FIELD.to_owned(), request)].into()), Some(token)))
    }

    /// Each question is answered once, and for the call that raised it, whatever the new call's arguments.
    pub fn answer(
        &mut self,
        token: &str,
        responses: Option<InputResponses>,
    ) -> anyhow::Result<(Question, Consent)> {
        let held = self.0.iter().position(|(held, _)| held == token).and_then(|index| self.0.remove(index));
        let (_, question) =
            held.ok_or_else(|| anyhow::anyhow!("That question no longer waits. Call the tool again."))?;
        let answer =
            responses.and_then(|mut responses| serde_json::from_value(responses.remove(FIELD)?).ok());
        Ok((question, Consent::from(answer)))
    }
}
