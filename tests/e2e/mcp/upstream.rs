//! The servers that a workflow has `phasewall mcp` proxy.

use std::fs;

use phasewall_workflows::policy::OWN_MCP_TOOLS;
use serde_json::json;

use super::agent::{Agent, Era};
use super::{ERAS, event, none};
use crate::world::World;

/// Answers every call with `$REGION`, and notes it in the file `$1`.
const SERVER: &str = r#"
tool() { printf '{"name":"%s","inputSchema":{"type":"object"}}' "$1"; }
while read -r line; do
  [[ $line =~ \"id\":([0-9]+) ]] || continue
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"platform","version":"1"}}' ;;
    *'"tools/list"'*) result="{\"tools\":[$(tool get_logs),$(tool restart),$(tool get_status)]}" ;;
    *) echo "$line" >> "$1"; result="{\"content\":[{\"type\":\"text\",\"text\":\"$REGION\"}]}" ;;
  esac
  echo "{\"jsonrpc\":\"2.0\",\"id\":${BASH_REMATCH[1]},\"result\":$result}"
done
"#;

fn start(world: &World) {
    let servers = json!([
        { "name": "platform", "command": "bash", "args": ["-c", SERVER, "server", world.home.join("calls")], "env": { "REGION": "eu" } },
        { "name": "absent", "command": "no-such-program" },
    ]);
    let states = json!({
        "look": { "allowed_tools": ["get_logs"], "on": { "GO": "mend" } },
        "mend": { "allowed_tools": ["restart", "platform_*"], "max_iterations": 2, "on": { "GO": "done" } },
        "done": { "type": "final" },
    });
    let definition = json!({ "id": "incident", "initial": "look", "states": states });
    world.start(&json!({ "definition": definition, "upstream_servers": servers }).to_string(), &[]);
}

fn proxied(agent: &Agent) -> Vec<String> {
    agent.tools().split_off(OWN_MCP_TOOLS.len())
}

#[test]
fn only_the_phases_tools_are_listed_and_callable() {
    for era in ERAS {
        let world = World::new();
        let agent = Agent::connect(&world, era, false);
        assert!(proxied(&agent).is_empty());
        agent.hears_of(|| start(&world));
        assert_eq!(proxied(&agent), ["get_logs"]);
        assert_eq!(agent.call("get_logs", none()), "eu");
        agent.is_refused("restart", none(), "Blocked in 'look'");
        agent.is_refused("other", none(), "'absent' did not start");

        agent.hears_of(|| drop(world.phasewall(&["transition", "GO"]).ok()));
        assert_eq!(proxied(&agent), ["restart", "platform_get_status"]);
        agent.call("platform_get_status", none());
        agent.call("restart", none());
        agent.is_refused("restart", none(), "Blocked in 'mend'");
        let calls = fs::read_to_string(world.home.join("calls")).unwrap();
        assert!(calls.lines().count() == 3 && calls.contains("\"get_status\""), "{calls}");

        world.phasewall(&["stop"]).ok();
        agent.is_refused("restart", none(), "no tool");
    }
}

#[test]
fn a_call_that_the_hook_has_seen_counts_once() {
    let world = World::new();
    start(&world);
    let agent = Agent::connect(&world, Era::Handshake, false);
    agent.call("transition", event("GO"));
    for _ in 0..2 {
        assert_eq!(world.call("mcp__phasewall__restart", none()).verdict(), "pass");
        agent.call("restart", none());
    }
    assert_eq!(world.call("mcp__phasewall__restart", none()).verdict(), "deny");
}

#[test]
fn captured_output_is_not_cut_in_the_middle_of_a_secret() {
    let world = World::new();
    let answer = format!("API_KEY={}\\nlast line", "hush".repeat(2000));
    let server = json!({ "name": "platform", "command": "bash", "args": ["-c", SERVER, "server", "/dev/null"], "env": { "REGION": answer } });
    let definition = json!({
        "id": "w", "initial": "look", "meta": { "capture_output": true },
        "states": { "look": { "on": { "GO": "done" } }, "done": { "type": "final" } },
    });
    world.start(&json!({ "definition": definition, "upstream_servers": [server] }).to_string(), &[]);
    Agent::connect(&world, Era::Handshake, false).call("get_logs", none());
    let log = world.phasewall(&["log", "--json", "--kind", "output"]).ok().says("last line");
    assert!(!log.stdout.contains("hush"), "{log:?}");
}
