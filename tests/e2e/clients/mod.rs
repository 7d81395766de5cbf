//! Runs the real agent clients, offline, against a scripted model on loopback.
//!
//! ```ignore
//! world.phasewall(&["install", "claude"]).ok();
//! let run = Client::Claude.run(&world, &[Step::shell("ls"), Step::write("a.txt", "x\n")], &[]);
//! assert!(run.result(1).contains("Blocked"));
//! ```

mod model;
mod protocols;
mod steps;

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

pub use model::{Model, Request};
pub use steps::Step;

use crate::world::{Ran, World};

const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Client {
    Claude,
    Codex,
    Opencode,
    Pi,
    Gemini,
}

/// What a client did with a script.
pub struct Session {
    pub ran: Ran,
    /// For each step, what the client sent back to the model.
    pub results: Vec<Option<String>>,
    pub requests: Vec<Request>,
}

impl Session {
    #[track_caller]
    pub fn result(&self, step: usize) -> &str {
        let missing = || panic!("step {step} got no result: {:#?}\n{:#?}", self.results, self.ran);
        self.results[step].as_deref().unwrap_or_else(missing)
    }

    /// Asserts that a step's result holds `text`.
    #[track_caller]
    pub fn says(&self, step: usize, text: &str) {
        assert!(self.result(step).contains(text), "no {text:?} in step {step} of {:#?}", self.results);
    }

    /// Whether any request to the model held `text`.
    pub fn model_saw(&self, text: &str) -> bool {
        self.requests.iter().any(|request| request.body.to_string().contains(text))
    }
}

impl Client {
    /// The client's program, which is also the host's name in phasewall.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Opencode => "opencode",
            Self::Pi => "pi",
            Self::Gemini => "gemini",
        }
    }

    /// Runs the client on the prompt "go", with further arguments.
    pub fn run(self, world: &World, steps: &[Step], arguments: &[&str]) -> Session {
        let usual: &[&str] = match self {
            Self::Claude => &["-p", "go", "--output-format", "json"],
            Self::Codex => &["exec", "go", "--json", "--skip-git-repo-check"],
            Self::Opencode => &["run", "go", "-m", "anthropic/claude-sonnet-4-5"],
            Self::Pi => &["-p", "--provider", "anthropic", "--model", "claude-sonnet-4-5", "go"],
            Self::Gemini => &["-p", "go", "-m", "gemini-2.5-pro"],
        };
        self.call(world, &[usual, arguments].concat(), steps)
    }

    /// Runs the client with these arguments alone.
    pub fn call(self, world: &World, arguments: &[&str], steps: &[Step]) -> Session {
        self.launch(world, steps, world.command(self.name()).args(arguments))
    }

    /// Runs a command from [`World::command`] that starts the client itself.
    pub fn launch(self, world: &World, steps: &[Step], command: &mut Command) -> Session {
        let model = Model::serve(self, steps);
        let ran = finish(world, command.envs(self.connect(world, &model.url)));
        Session { ran, results: model.results(), requests: model.requests() }
    }

    /// Points the client's settings at the model, and gives the variables that it needs as well.
    pub fn connect(self, world: &World, url: &str) -> Vec<(&'static str, String)> {
        // The server refuses to tunnel, so a stray request ends there.
        let mut env = vec![("HTTPS_PROXY", url), ("NO_PROXY", "127.0.0.1,localhost"), ("SHELL", "/bin/bash")];
        let write = |path: &str, text: String| drop(world.write(world.home.join(path), &text));
        match self {
            Self::Claude => env.extend([
                ("ANTHROPIC_BASE_URL", url),
                ("ANTHROPIC_API_KEY", "scripted"),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                ("DISABLE_AUTOUPDATER", "1"),
                ("DISABLE_TELEMETRY", "1"),
            ]),
            Self::Codex => {
                write(".codex/config.toml", codex_settings(world, url));
                env.push(("OPENAI_API_KEY", "scripted"));
            }
            Self::Opencode => {
                let provider = json!({ "anthropic": { "options": { "baseURL": format!("{url}/v1") } } });
                write(".config/opencode/config.json", json!({ "provider": provider }).to_string());
                env.extend([
                    ("ANTHROPIC_API_KEY", "scripted"),
                    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                    ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
                    ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
                    ("npm_config_offline", "true"),
                ]);
            }
            Self::Pi => {
                let providers = json!({ "providers": { "anthropic": { "baseUrl": url } } });
                write(".pi/agent/models.json", providers.to_string());
                env.extend([("ANTHROPIC_API_KEY", "scripted"), ("PI_OFFLINE", "1")]);
            }
            Self::Gemini => {
                let found = fs::read(world.home.join(".gemini/settings.json"));
                let mut settings = found.map_or(json!({}), |text| serde_json::from_slice(&text).unwrap());
                settings["security"]["auth"]["selectedType"] = json!("gemini-api-key");
                settings["privacy"]["usageStatisticsEnabled"] = json!(false);
                settings["general"]["enableAutoUpdate"] = json!(false);
                write(".gemini/settings.json", format!("{settings:#}"));
                env.extend([
                    ("GOOGLE_GEMINI_BASE_URL", url),
                    ("GEMINI_API_KEY", "scripted"),
                    ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
                ]);
            }
        }
        env.into_iter().map(|(name, value)| (name, value.to_owned())).collect()
    }
}

/// The user's settings, with the model and the project's trust added. No hook is trusted here.
fn codex_settings(world: &World, url: &str) -> String {
    let found = fs::read_to_string(world.home.join(".codex/config.toml")).unwrap_or_default();
    let mut settings: toml_edit::DocumentMut = found.parse().unwrap();
    settings["model_provider"] = "scripted".into();
    settings["check_for_update_on_startup"] = false.into();
    settings["analytics"]["enabled"] = false.into();
    settings["feedback"]["enabled"] = false.into();
    settings["projects"][world.project.to_str().unwrap()]["trust_level"] = "trusted".into();
    for (key, value) in
        [("name", "scripted"), ("base_url", &format!("{url}/v1")), ("env_key", "OPENAI_API_KEY")]
    {
        settings["model_providers"]["scripted"][key] = value.into();
    }
    settings.to_string()
}

/// Output goes to files, because a daemon that the client leaves running would hold a pipe open.
fn finish(world: &World, command: &mut Command) -> Ran {
    let [stdout, stderr] = ["client.out", "client.err"].map(|name| world.outside().join(name));
    command
        .stdin(Stdio::null())
        .stdout(File::create(&stdout).unwrap())
        .stderr(File::create(&stderr).unwrap());
    let mut client = command.process_group(0).spawn().expect("the client is not on PATH");
    let deadline = Instant::now() + PATIENCE;
    while client.try_wait().unwrap().is_none() {
        if Instant::now() > deadline {
            kill_process_group(Pid::from_child(&client), Signal::KILL).unwrap();
        }
        thread::sleep(Duration::from_millis(20));
    }
    let text = |file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
    Ran { code: client.wait().unwrap().code(), stdout: text(stdout), stderr: text(stderr) }
}
