//! Reads `~/.codex/sessions/**/rollout-*.jsonl`.

use std::path::PathBuf;

use phasewall_workflows::call::Call;
use serde_json::{Value, json};

use super::Codex;
use crate::{Fields, Host, Transcript};

const QUOTES: [char; 3] = ['"', '\'', '`'];

#[derive(Default)]
pub struct Reader {
    cwd: Option<PathBuf>,
}

impl Transcript for Reader {
    fn calls(&mut self, line: &Fields) -> Vec<Option<Call>> {
        let item = line.get::<Fields>("payload").unwrap_or_default();
        if matches!(line.text("type").as_deref(), Some("session_meta" | "turn_context")) {
            self.cwd = item.get("cwd").or(self.cwd.take());
        }
        let name = item.text("name").unwrap_or_default();
        let uses = match item.text("type").as_deref() {
            Some("function_call") => {
                let server = item.text("namespace").filter(|namespace| namespace.starts_with("mcp__"));
                let name =
                    server.map_or(name.clone(), |server| format!("{}__{name}", server.trim_end_matches('_')));
                vec![(name, item.text("arguments").and_then(|text| serde_json::from_str(&text).ok()))]
            }
            Some("custom_tool_call") if name == "exec" => {
                uses_in_script(&item.text("input").unwrap_or_default())
            }
            Some("custom_tool_call") => vec![(name, item.get("input"))],
            Some("local_shell_call") => vec![("shell".to_owned(), item.get("action"))],
            _ => Vec::new(),
        };
        uses.into_iter().map(|(name, input)| self.call(&name, input?)).collect()
    }
}

impl Reader {
    /// As the hook would have been told of it.
    fn call(&self, name: &str, input: Value) -> Option<Call> {
        let (name, input) = match name {
            "apply_patch" => (name, json!({ "command": input.get("input").unwrap_or(&input) })),
            // Older versions gave `shell` the words of a command, and `shell_command` a line.
            "shell" | "shell_command" => {
                let line = match input.get("command")? {
                    Value::Array(words) => {
                        let quoted = words.iter().filter_map(Value::as_str).map(phasewall_parsers::quote);
                        quoted.collect::<Vec<_>>().join(" ").into()
                    }
                    line => line.clone(),
                };
                ("exec_command", json!({ "cmd": line, "workdir": input.get("workdir") }))
            }
            _ => (name, input),
        };
        let cwd = self.cwd.clone().or_else(|| std::env::current_dir().ok())?;
        let call = Codex.call(name, &Fields::parse(input.to_string().as_bytes()).ok()?, &cwd).ok()?;
        Some(if name == "exec_command" { Call { tool: "Bash".to_owned(), ..call } } else { call })
    }
}

/// Newer models call tools from JavaScript, as `tools.NAME(argument)`. Only a literal argument can be read.
fn uses_in_script(script: &str) -> Vec<(String, Option<Value>)> {
    let is_name = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let (mut uses, mut rest) = (Vec::new(), script);
    while let Some((_, after)) = rest.split_once("tools.") {
        rest = after.trim_start_matches(is_name);
        let (Some(name), Some(arguments)) = (after.strip_suffix(rest), rest.strip_prefix('(')) else {
            continue;
        };
        let (argument, after) = expression(arguments);
        let defined = || script.split_once(&format!(" {argument} = ")).map(|(_, value)| expression(value).0);
        let text = if argument.is_empty() {
            Some("{}".to_owned())
        } else if argument.chars().all(is_name) {
            defined()
        } else {
            Some(argument)
        };
        let input = text.and_then(|text| jsonc_parser::parse_to_serde_value(&text, &Default::default()).ok());
        uses.push((name.to_owned(), input));
        rest = after;
    }
    uses
}

/// The expression at the start of `text`, with its plain template strings made ordinary, and what follows it.
fn expression(text: &str) -> (String, &str) {
    let (mut taken, mut depth, mut quote, mut escaped) = (String::new(), 0_usize, None, false);
    for (at, character) in text.char_indices() {
        let in_template = quote == Some('`');
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            _ if quote == Some(character) => quote = None,
            '{' if in_template && taken.ends_with('$') => {
                return ("?".to_owned(), text.get(at..).unwrap_or_default());
            }
            '"' | '\n' if in_template => taken.push('\\'),
            _ if quote.is_some() => {}
            _ if QUOTES.contains(&character) => quote = Some(character),
            ')' | ';' | '}' | ']' if depth == 0 => {
                return (taken.trim().to_owned(), text.get(at..).unwrap_or_default());
            }
            '\n' if depth == 0 && !taken.trim().is_empty() => {
                return (taken, text.get(at..).unwrap_or_default());
            }
            '(' | '{' | '[' => depth += 1,
            ')' | '}' | ']' => depth -= 1,
            _ => {}
        }
        taken.push(match character {
            '`' if in_template != (quote == Some('`')) => '"',
            '\n' if in_template => 'n',
            other => other,
        });
    }
    (taken, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_literal_arguments_out_of_a_script() {
        let script = "const patch = `a \"b\"\nc`;\n\
            await Promise.all([tools.exec_command({ cmd: 'grep \")\" tools.x(y)', }), tools.apply_patch(patch)]);\n\
            tools.get_goal(); tools.exec_command({ cmd: `rm ${name}` }); tools.exec_command(jobs[0])";
        let expected = [
            ("exec_command", Some(json!({ "cmd": "grep \")\" tools.x(y)" }))),
            ("apply_patch", Some(json!("a \"b\"\nc"))),
            ("get_goal", Some(json!({}))),
            ("exec_command", None),
            ("exec_command", None),
        ];
        assert_eq!(uses_in_script(script), expected.map(|(name, input)| (name.to_owned(), input)));
    }
}
