//! What a workflow does beyond restricting an agent, which is what a person must trust it for.

use super::{Guard, Rules, Unproven, Workflow};

impl Workflow {
    /// Each as a clause: "runs `make check` as the guard `green`". Empty if it only restricts.
    pub fn powers(&self) -> Vec<String> {
        let mut powers = Vec::new();
        for (name, guard) in &self.guards {
            if let Guard::Run { run, .. } = guard {
                powers.push(format!("runs `{run}` as the guard `{name}`"));
            }
        }
        for server in &self.upstream_servers {
            let variables = server.env.iter().map(|(name, value)| format!("{name}={value}"));
            let words: Vec<_> =
                variables.chain([server.command.clone()]).chain(server.args.clone()).collect();
            powers.push(format!("starts `{}` as the MCP server `{}`", words.join(" "), server.name));
        }
        let meta = &self.meta;
        let switches = [
            (meta.autonomous, "spares the host's permission prompts (`meta.autonomous`)"),
            (meta.preview.is_some(), "runs the project's preview commands (`meta.preview`)"),
            (
                meta.promotion.as_ref().is_some_and(|promotion| promotion.squash),
                "merges its work (`meta.promotion`)",
            ),
        ];
        powers.extend(switches.into_iter().filter(|(on, _)| *on).map(|(_, power)| power.to_owned()));
        for (name, state) in &self.states {
            let addresses = state.route.ladder.iter().filter_map(|rung| rung.health_url.as_ref());
            let loosenings =
                loosenings(&state.rules).into_iter().chain(addresses.map(|url| format!("requests {url}")));
            powers.extend(loosenings.map(|power| format!("{power} in `{name}`")));
        }
        powers
    }
}

fn loosenings(rules: &Rules) -> Vec<String> {
    let mut found = Vec::new();
    // A listing lets a command into a phase that cannot write, and can permit what cannot be undone.
    let listed: Vec<_> =
        rules.allowed_commands.iter().flatten().filter(|entry| !entry.starts_with('@')).cloned().collect();
    if !listed.is_empty() {
        found.push(format!("permits `{}`", listed.join("`, `")));
    }
    if rules.shell_edits == Some(true) {
        found.push("lets the shell edit files".to_owned());
    }
    if matches!(rules.unproven, Some(Unproven::Ask | Unproven::Confine)) {
        found.push("admits unproven commands".to_owned());
    }
    found.extend(rules.env_overrides.iter().map(|(name, value)| format!("sets {name}={value}")));
    found
}
