//! Picks a phase's model and effort.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use phasewall_hosts::launch::{Launcher, TIERS};
use phasewall_workflows::definition::{Route, Rung};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Choice {
    /// `None` leaves it to the host.
    pub model: Option<String>,
    pub effort: Option<String>,
}

/// The first rung that can serve wins, then the phase's model, then `fallback`.
/// `names` are the user's own for this host's models.
pub fn choose(
    route: &Route,
    fallback: Choice,
    launcher: &dyn Launcher,
    names: Option<&BTreeMap<String, String>>,
    is_healthy: impl Fn(&str) -> bool,
) -> Choice {
    let serves = |rung: &&Rung| {
        (launcher.switches_provider() || !rung.requires_provider_switch)
            && rung.health_url.as_deref().is_none_or(&is_healthy)
    };
    let resolve = |name: &String| match (
        names.and_then(|names| names.get(name)),
        TIERS.iter().position(|tier| tier == name),
    ) {
        (Some(model), _) => Some(model.clone()),
        (None, Some(tier)) => launcher.tiers()?.get(tier).map(|&model| model.to_owned()),
        (None, None) => Some(name.clone()),
    };
    let rung = route.ladder.iter().find(serves);
    Choice {
        model: rung
            .map(|rung| &rung.model)
            .into_iter()
            .chain(&route.model)
            .chain(&fallback.model)
            .find_map(resolve)
            .map(|model| launcher.own_name(&model).to_owned()),
        effort: rung
            .and_then(|rung| rung.thinking_level.clone())
            .or_else(|| route.thinking_level.clone())
            .or(fallback.effort),
    }
}

/// Asks through curl, which knows the user's proxies and certificates.
pub fn answers(url: &str) -> bool {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--fail", "--globoff", "--max-time", "3", "--proto", "=http,https", "--url", url]);
    curl.stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .is_ok_and(|status| status.success())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn model_on(host: &str, route: &Route, names: &[(&str, &str)]) -> Choice {
        let names = names.iter().map(|(tier, model)| (tier.to_string(), model.to_string())).collect();
        let fallback = Choice { model: Some("spare".into()), effort: None };
        let launcher = phasewall_hosts::named(host).unwrap().launcher().unwrap();
        choose(route, fallback, launcher, Some(&names), |url| url == "up")
    }

    #[test]
    fn a_tier_is_the_users_model_then_the_hosts_then_the_fallback() {
        let route = Route { model: Some("small".into()), ..Route::default() };
        assert_eq!(model_on("claude", &route, &[("small", "mine")]).model.unwrap(), "mine");
        assert_eq!(model_on("claude", &route, &[]).model.unwrap(), "haiku");
        assert_eq!(model_on("pi", &route, &[]).model.unwrap(), "spare");
    }

    #[test]
    fn a_model_gets_the_name_that_the_host_knows() {
        let route = Route { model: Some("openai/gpt-5.6-terra".into()), ..Route::default() };
        let names = ["claude", "codex", "pi"].map(|host| model_on(host, &route, &[]).model.unwrap());
        assert_eq!(names, ["sonnet", "gpt-5.6-terra", "openai/gpt-5.6-terra"]);
    }

    #[test]
    fn a_ladder_gives_its_first_rung_that_can_serve() {
        let rung = |model: &str, url: &str, requires_provider_switch: bool| Rung {
            model: model.into(),
            thinking_level: requires_provider_switch.then(|| "off".into()),
            health_url: Some(url.into()),
            requires_provider_switch,
        };
        let ladder = vec![rung("a", "down", false), rung("local/b", "up", true), rung("large", "up", false)];
        let route = Route { model: None, thinking_level: Some("high".into()), ladder };
        let choice =
            |model: &str, effort: &str| Choice { model: Some(model.into()), effort: Some(effort.into()) };
        assert_eq!(model_on("pi", &route, &[]), choice("local/b", "off"));
        assert_eq!(model_on("claude", &route, &[]), choice("opus", "high"));
    }
}
