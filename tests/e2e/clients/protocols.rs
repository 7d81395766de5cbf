//! The streaming APIs of Anthropic, OpenAI and Gemini, as far as a scripted model needs them.

use serde_json::{Value, json};

use super::Request;

const INPUT_TOKENS: u64 = 100;
const OUTPUT_TOKENS: u64 = 10;

/// A tool's name and arguments, or else the text that ends the turn.
type Move = Result<(String, Value), &'static str>;

#[derive(Debug, Clone, Copy)]
pub enum Protocol {
    Anthropic,
    OpenAi,
    Gemini,
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(text).collect::<Vec<_>>().join("\n"),
        other => {
            ["text", "output", "error"].iter().find_map(|key| other.get(key)).map_or(other.to_string(), text)
        }
    }
}

fn tool_names(tool: &Value) -> Vec<String> {
    let name = text(tool.get("name").unwrap_or(&tool["type"]));
    match (tool.get("tools"), tool.get("functionDeclarations")) {
        (Some(inner), _) => list(inner).flat_map(tool_names).map(|inner| format!("{name}.{inner}")).collect(),
        (_, Some(declared)) => list(declared).flat_map(tool_names).collect(),
        _ => vec![name],
    }
}

impl Protocol {
    pub fn at(path: &str) -> Option<Self> {
        match path.rsplit(['/', ':']).next()? {
            "messages" => Some(Self::Anthropic),
            "responses" => Some(Self::OpenAi),
            "streamGenerateContent" => Some(Self::Gemini),
            _ => None,
        }
    }

    pub fn request(self, path: &str, body: Value) -> Request {
        let in_path = || path.rsplit(['/', ':']).nth(1).unwrap_or_default();
        let effort = body["output_config"]["effort"].as_str().or(body["reasoning"]["effort"].as_str());
        let tools = list(&body["tools"]).chain(list(&body["input"]).flat_map(|item| list(&item["tools"])));
        Request {
            model: body["model"].as_str().unwrap_or_else(in_path).into(),
            effort: effort.map(Into::into),
            tools: tools.flat_map(tool_names).collect(),
            body,
        }
    }

    /// The tool results in a request, each with its call's id.
    pub fn results(self, body: &Value) -> Vec<(String, String)> {
        let (items, id, output): (Vec<_>, _, _) = match self {
            Self::Anthropic => (
                list(&body["messages"]).flat_map(|turn| list(&turn["content"])).collect(),
                "tool_use_id",
                "content",
            ),
            Self::OpenAi => (list(&body["input"]).collect(), "call_id", "output"),
            Self::Gemini => {
                let parts = list(&body["contents"]).flat_map(|turn| list(&turn["parts"]));
                (parts.map(|part| &part["functionResponse"]).collect(), "id", "response")
            }
        };
        items.iter().filter_map(|item| Some((text(item.get(id)?), text(item.get(output)?)))).collect()
    }

    pub fn events(self, next: Move, call_id: &str, number: usize, request: &Request) -> String {
        let events = match self {
            Self::Anthropic => anthropic(next, call_id, number, request),
            Self::OpenAi => open_ai(next, call_id, number, request),
            Self::Gemini => return format!("data: {}\n\n", gemini(next, call_id)),
        };
        events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", text(&event["type"]))).collect()
    }
}

fn anthropic(next: Move, call_id: &str, number: usize, request: &Request) -> Vec<Value> {
    let (block, delta, stop) = match next {
        Err(said) => {
            (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": said }), "end_turn")
        }
        Ok((name, input)) => (
            json!({ "type": "tool_use", "id": call_id, "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        ),
    };
    let usage = json!({ "input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS });
    let message = json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant",
        "model": request.model, "content": [], "usage": usage,
    });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

fn open_ai(next: Move, call_id: &str, number: usize, request: &Request) -> Vec<Value> {
    let offered = |name: &str| request.tools.iter().any(|tool| tool.trim_start_matches("functions.") == name);
    let custom = |name: &str, input| json!({ "type": "custom_tool_call", "call_id": call_id, "name": name, "input": input });
    let item = match next {
        Err(said) => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": said }] })
        }
        // Most models call their tools from JavaScript.
        Ok((name, input)) if offered("exec") && !offered(&name) => {
            custom("exec", format!("text(await tools.{}({input}));", name.replace('.', "__")))
        }
        Ok((name, Value::String(input))) => custom(&name, input),
        Ok((name, input)) => {
            let (namespace, name) =
                name.rsplit_once('.').map_or((None, &*name), |(space, name)| (Some(space), name));
            json!({
                "type": "function_call", "call_id": call_id, "namespace": namespace, "name": name,
                "arguments": input.to_string(),
            })
        }
    };
    let id = format!("resp_{number}");
    let usage = json!({
        "input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    });
    vec![
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ]
}

fn gemini(next: Move, call_id: &str) -> Value {
    let part = match next {
        Err(said) => json!({ "text": said }),
        Ok((name, args)) => json!({ "functionCall": { "id": call_id, "name": name, "args": args } }),
    };
    json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": { "promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS },
    })
}
