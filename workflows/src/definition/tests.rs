use std::time::Duration;

use serde_json::json;

use super::*;

/// A workflow whose first phase has these keys, beside one exit unless they set `on`.
fn with_phase(keys: &str, rest: &str) -> String {
    let exit = if keys.contains("on: {") { "" } else { "on: {GO: end}, " };
    format!("id: w\ninitial: a\nstates:\n  a: {{{exit}{keys}}}\n  end: {{type: final}}\n{rest}")
}

fn findings(text: &str) -> Vec<Diagnostic> {
    validate(text, &mut |name| name == "known").diagnostics
}

#[test]
fn each_fault_has_its_code_its_span_and_a_suggestion() {
    let guard = "guards: {green: {field: ok, op: exists}}";
    let cases = [
        ("", "oops", Code::Syntax, "", ""),
        ("allowed_tools: Read", "", Code::WrongType, "Read", "[\"Read\"]"),
        ("allowed_tools: ", "", Code::WrongType, "allowed_tools", "`[]`"),
        ("allowed_tools: 'Read, Edit'", "", Code::WrongType, "Read, Edit", "[\"Read\", \"Edit\"]"),
        (
            "on: {GO: {target: end, requires_approval: }}",
            "",
            Code::WrongType,
            "requires_approval",
            "fill it in",
        ),
        ("env: {PYTHON: 3.10}", "", Code::WrongType, "PYTHON", "quotes"),
        ("disallowed_commands: [“git push”]", "", Code::WrongType, "“git push”", "straight"),
        (
            "",
            "  b:\n    disallowed_commands:\n    - git push\n      - npm publish",
            Code::WrongType,
            "disallowed_commands",
            "indent",
        ),
        ("guards: [g]", "", Code::MisplacedKey, "guards", "an exit"),
        ("", "max_iterations: 5", Code::MisplacedKey, "max_iterations", "a state"),
        ("", "guards: {g: {field: f}}", Code::BadGuard, "field", "`op: eq`"),
        ("disallowed_tools: ['Bash(rm:*)']", "", Code::UnknownTool, "Bash(rm:*)", "`disallowed_commands`"),
        ("disallowed_tools: [Agnet]", "", Code::UnknownTool, "Agnet", "`Agent`"),
        ("disallowed_commands: ['git push, curl']", "", Code::NeverApplies, "git push, curl", "alone"),
        ("blocked_env: [$TOKEN]", "", Code::NeverApplies, "$TOKEN", "bare name"),
        ("on: {GO: {target: end, on_fail: a}}", "", Code::NeverApplies, "GO", "list of choices"),
        (
            "",
            "interrupts: {i: {trigger: {file_pattern: ./db/**}, target: a}}",
            Code::NeverApplies,
            "./db/**",
            "`db/**`",
        ),
        ("", "meta: {failure_states: [ennd]}", Code::NeverApplies, "ennd", "`end`"),
        ("disallowed_tools: [Edit], writable: [a]", "", Code::StarvedPhase, "writable", "`Edit`"),
        (
            "safe_next: end, on: {GO: {invoke: known, on_complete: end}}",
            "",
            Code::UnsafeNext,
            "end",
            "another state",
        ),
        ("max_iterations: -1", "", Code::WrongType, "max_iterations", "digits"),
        ("unproven: confined", "", Code::WrongType, "confined", "`confine`"),
        ("", "guards: {g: {field: f, op: equals}}", Code::WrongType, "equals", "`eq`"),
        ("", "interrupts: {i: {target: a}}", Code::MissingKey, "i", "`trigger`"),
        ("alowed_tools: []", "", Code::MisspeltKey, "alowed_tools", "`allowed_tools`"),
        ("allowedCommands: []", "", Code::MisspeltKey, "allowedCommands", "`allowed_commands`"),
        ("writeable: []", "", Code::MisspeltKey, "writeable", "`writable`"),
        ("on: {GO: [{target: end, gaurd: g}]}", "", Code::MisspeltKey, "gaurd", "`guard`"),
        (
            "on: {GO: {target: end, require_approval: true}}",
            "",
            Code::MisspeltKey,
            "require_approval",
            "`requires_approval`",
        ),
        (
            "on: {GO: {target: end, approval_required: true}}",
            "",
            Code::MisspeltKey,
            "approval_required",
            "`requires_approval`",
        ),
        ("", "meta: {autonomus: true}", Code::MisspeltKey, "autonomus", "`autonomous`"),
        ("requires_approval: true", "", Code::MisplacedKey, "requires_approval", "an exit"),
        ("", "allowed_tools: [Read]", Code::MisplacedKey, "allowed_tools", "a state"),
        ("on: {GO: {target: end, invoke: known}}", "", Code::BadTransition, "GO", "exactly one"),
        ("on: {GO: []}", "", Code::BadTransition, "GO", "name a target"),
        ("", "guards: {g: {run: x, timeout: soon}}", Code::BadGuard, "timeout", "5m"),
        ("", "guards: {g: {run: x, field: y, op: eq}}", Code::BadGuard, "g", "or else"),
        ("on: {GO: ennd}", "", Code::UndefinedState, "ennd", "`end`"),
        ("safe_next: b", "", Code::UndefinedState, "b", "`a`"),
        ("on: {GO: $return}", "", Code::UndefinedState, "$return", "interrupts"),
        ("on: {GO: [{target: end, guards: [gren]}]}", guard, Code::UndefinedGuard, "gren", "`green`"),
        ("allowed_commands: ['@tests']", "", Code::UnknownClass, "@tests", "`@test`"),
        ("allowed_commands: ['@remote']", "", Code::UnknownClass, "@remote", "`@lint`"),
        ("writable: ['!@test']", "", Code::UnknownClass, "!@test", "`@tests`"),
        ("writable: ['src/[a']", "", Code::BadGlob, "src/[a", "unclosed"),
        ("writable: ['**', '!./tests/**']", "", Code::BadGlob, "!./tests/**", "`/tests/**`"),
        ("", "  lost: {on: {GO: end}}", Code::Unreachable, "lost", "add an exit"),
        ("on: {GO: end, STAY: pit}", "  pit: {on: {AGAIN: pit}}", Code::DeadEnd, "pit", "final"),
        ("colour: red", "", Code::UnknownKey, "colour", "x-"),
        ("allowed_tools: [Raed]", "", Code::UnknownTool, "Raed", "`Read`"),
        ("on: {GO: {invoke: other, on_complete: end}}", "", Code::UnknownWorkflow, "other", "beside"),
        ("allowed_commands: ['make && ls']", "", Code::NeverApplies, "make && ls", "alone"),
        (
            "allowed_tools: [Read], allowed_commands: [make]",
            "",
            Code::StarvedPhase,
            "allowed_commands",
            "`Bash`",
        ),
        ("writable: ['!tests/**']", "", Code::StarvedPhase, "writable", "\"**\""),
        (
            "safe_next: end, on: {GO: {target: end, guard: green}}",
            guard,
            Code::UnsafeNext,
            "end",
            "another state",
        ),
        ("direct_execution: true", "", Code::Unsupported, "direct_execution", "phasewall run"),
        (
            "allowed_tools: [statewright_run_agent]",
            "",
            Code::Unsupported,
            "statewright_run_agent",
            "phasewall run",
        ),
    ];
    for (keys, rest, code, marked, help) in cases {
        let text = with_phase(keys, rest);
        let found = findings(&text);
        let diagnostic =
            found.iter().find(|found| found.code == code).unwrap_or_else(|| panic!("{text}\n{found:?}"));
        assert_eq!(&text[diagnostic.span.clone().unwrap()], marked, "{text}");
        assert!(diagnostic.help.as_deref().unwrap_or_default().contains(help), "{text}\n{diagnostic:?}");
        assert_eq!(load("w", &text).is_err(), code.severity() == Severity::Error, "{text}");
    }
    assert_eq!(findings("{id: w, initial: a, states: {a: {on: {GO: a}}}}")[0].code, Code::NoFinalState);
}

#[test]
fn what_only_looks_like_a_fault_draws_nothing() {
    for keys in [
        "allowed_tools: [Shell, apply_patch, web_fetch, 'Edit*'], allowed_commands: [make], writable: [a]",
        r#"allowed_commands: [tar cf - src, "sh -c \"cat - a\"", 'echo "a, b"']"#,
        "instructions: “Quoted”, '//': a comment, env: {N: 1, CI: true, PYTHON: '3.10'}",
    ] {
        assert_eq!(findings(&with_phase(keys, "")), [], "{keys}");
    }
}

#[test]
fn a_message_shows_the_file_the_line_and_the_span() {
    let text = "\u{feff}id: w\r\ninitial: plan\r\nstates:\r\n  plam: {type: final}\r\n";
    let expected = "\
w.yaml is not a valid workflow
error[undefined-state]: there is no state `plan`
 --> w.yaml:2:10
  |
2 | initial: plan
  |          ^^^^
  |
  = help: did you mean `plam`?";
    assert_eq!(load("w.yaml", text).unwrap_err().0, expected);
    let hostile = load("w\x1b", r#"{id: w, initial: "\e[2J", states: {}}"#).unwrap_err().0;
    assert!(!hostile.contains('\x1b'), "{hostile:?}");
}

#[test]
fn gates_and_guards_are_kept_on_every_form() {
    let gate = "guard: g, requires_approval: true";
    let exits = format!(
        "on: {{Z: {{target: end, {gate}}}, Y: [{{target: end, {gate}}}], X: {{invoke: known, on_complete: end, {gate}}},
         W: {{type: fork, fork: {{branches: {{b: {{initial: a, terminal: end}}}}, on_complete: end}}, {gate}}}}}"
    );
    let text = with_phase(
        &exits,
        "guards: {g: {run: '@test', expect: fail, timeout: 1m30s}}\nmeta: {approval_mode: external}",
    );
    let workflow = load("w", &text).unwrap();
    let choices: Vec<_> = workflow.states["a"].choices().collect();
    assert_eq!(choices.iter().map(|(event, _)| *event).collect::<String>(), "ZYXW");
    assert!(choices.iter().all(|(_, choice)| choice.approval.is_some() && choice.guards == ["g"]));
    assert_eq!(
        workflow.guards["g"],
        Guard::Run { run: "@test".into(), expect_failure: true, timeout: Duration::from_secs(90) }
    );
}

#[test]
fn statewrights_aliases_and_defaults_are_honoured() {
    let state = json!({
        "type": "parallel", "allowed_tools": null, "deny_env": ["A"], "env": { "N": 1 }, "context_budget_bytes": 0,
        "model_ladder": ["small", { "model": "p/m", "effort": "high" }],
        "on": { "GO": { "invoke": "known", "on_complete": "failed" } },
    });
    let definition = json!({
        "id": "w", "initial": "a", "context": [], "states": { "a": state, "failed": { "type": "final" } },
        "meta": { "autonomous": true, "danger_level": "dangerous", "owner": "us" },
    });
    let text = json!({ "definition": definition, "upstream_servers": [{ "name": "s", "command": "c" }] })
        .to_string();
    assert_eq!(findings(&text), []);
    let workflow = load("w", &text).unwrap();
    let state = &workflow.states["a"];
    let rules = Rules {
        blocked_env: vec!["A".into()],
        env_overrides: [("N".into(), "1".into())].into(),
        ..Rules::default()
    };
    assert_eq!(state.rules, rules);
    assert_eq!(state.route.ladder[1].thinking_level.as_deref(), Some("high"));
    assert!(
        matches!(&state.on[0].1[0].destination, Destination::Invoke { on_fail: Some(state), .. } if state == "failed")
    );
    assert!(!workflow.meta.autonomous && workflow.context.is_empty());
    assert_eq!((workflow.document, workflow.upstream_servers.len()), (definition, 1));
}

#[test]
fn the_built_in_workflows_draw_no_warning() {
    for (name, text) in BUILT_IN {
        assert_eq!(findings(text), [], "{name}");
        assert_eq!(load(name, text).unwrap().id, *name);
    }
}

#[test]
fn only_a_workflow_that_does_more_than_restrict_has_powers() {
    let powers = |keys, rest| load("w", &with_phase(keys, rest)).unwrap().powers();
    let strict =
        "allowed_tools: [Read, Edit, Bash], allowed_commands: ['@test'], writable: [src/**], unproven: deny";
    assert_eq!(powers(strict, ""), [""; 0]);
    for (keys, rest) in [
        ("", "guards: {g: {run: '@test'}}"),
        ("", "meta: {autonomous: true}"),
        ("", "upstream_servers: [{name: s, command: c}]"),
        ("allowed_commands: [rm -rf src]", ""),
        ("shell_edits: true", ""),
        ("unproven: confine", ""),
        ("env: {PATH: .}", ""),
        ("model_ladder: [{model: m, health_url: 'http://example.invalid'}]", ""),
    ] {
        assert_eq!(powers(keys, rest).len(), 1, "{keys} {rest}");
    }
}

#[test]
fn a_mistake_that_is_repeated_is_reported_a_bounded_number_of_times() {
    let states: String = (0..2000).map(|n| format!("  s{n}: {{on: {{GO: t{n}}}}}\n")).collect();
    assert_eq!(findings(&with_phase("", &states)).len(), 20);
}

#[test]
fn the_manual_explains_every_code_and_key() {
    let manual = include_str!("../../../docs/workflows.md");
    let records =
        ["Definition", "State", "Choice", "Fork", "Guard", "Meta"].map(|name| &schema()["definitions"][name]);
    let keys = records.iter().flat_map(|record| record["properties"].as_object().unwrap().keys());
    for name in Code::ALL.iter().map(|code| code.name()).chain(keys.map(String::as_str)) {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}
