//! The settings in `config.yaml`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::classes::CLASSES;
use crate::definition::nearest;
use crate::yaml;

/// A new field needs nothing else: unless it is in [`TIGHTENING`], a project sets it only once
/// trusted, and the fleet's value wins.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Commands that the team vouches for as read-only, written like `allowed_commands` entries.
    pub read_only_commands: Vec<String>,
    /// Commands that are denied in every phase, and with no run.
    pub forbidden_commands: Vec<String>,
    /// Gitignore-style globs of further files that hold secrets.
    pub secret_paths: Vec<String>,
    /// Folders outside the project that count as scratch.
    pub writable_folders: Vec<String>,
    /// Unix sockets that a confined command may connect to.
    pub sockets: Vec<String>,
    /// Spares the host's prompt for proven reads inside the project.
    pub auto_approve: bool,
    /// The commands behind `@test`, `@lint` and `@build`, by the class's name without the `@`.
    pub commands: BTreeMap<String, String>,
    /// A shell line that runs when a gate starts to wait for a person.
    pub notify: Option<String>,
    /// How many entries the audit log keeps, and for how many days.
    pub log_max_entries: Option<u64>,
    pub log_max_days: Option<u32>,
    /// The OTLP/HTTP collector that the audit log is sent to, and the headers that it needs.
    pub otlp_endpoint: Option<String>,
    pub otlp_headers: BTreeMap<String, String>,
    /// By host, the model that a name in a workflow stands for, such as the tier `small`.
    pub models: BTreeMap<String, BTreeMap<String, String>>,
    pub preview: PreviewCommands,
    /// What the person should be told about settings that do not count.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// The shell lines that the executor runs for a workflow's `meta.preview`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PreviewCommands {
    pub prepare: Option<String>,
    pub deploy: Option<String>,
    pub validate: Option<String>,
    pub teardown: Option<String>,
}

/// Lists that only add objections, and so count from any file.
const TIGHTENING: [&str; 2] = ["forbidden_commands", "secret_paths"];
/// Settings that let more pass. Under a fleet policy, they go no further than the fleet's own.
const CAPPED_BY_FLEET: [&str; 4] = ["read_only_commands", "writable_folders", "sockets", "auto_approve"];

/// The valid contents of one settings file.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Layer(Map<String, Value>);

impl Layer {
    /// The error is a clause that names the cause.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut given = match yaml::parse(text).map_err(|error| error.to_string())?.to_json() {
            Value::Object(given) => given,
            Value::Null => Map::new(),
            _ => return Err("it must hold `key: value` lines".to_owned()),
        };
        let known = match serde_json::to_value(Settings::default()) {
            Ok(Value::Object(known)) => known,
            _ => Map::new(),
        };
        if let Some(key) = given.keys().find(|key| !known.contains_key(*key)) {
            return Err(unknown_key(key, known.keys()));
        }
        given.retain(|_, value| !value.is_null());
        given
            .values_mut()
            .filter_map(Value::as_object_mut)
            .for_each(|map| map.retain(|_, value| !value.is_null()));
        for (key, value) in &given {
            let alone = Value::Object(Map::from_iter([(key.clone(), value.clone())]));
            let checked = serde_json::from_value::<Settings>(alone).map_err(|error| error.to_string());
            checked.and_then(|alone| alone.check()).map_err(|cause| format!("`{key}`: {cause}"))?;
        }
        Ok(Self(given))
    }

    /// The keys that count in a project's file only once it is trusted.
    pub fn keys_needing_trust(&self) -> Vec<&str> {
        let changes_nothing = |value: &Value| *value == false || value.as_array().is_some_and(Vec::is_empty);
        let loosening = self.0.iter().filter(|(key, value)| !tightens(key) && !changes_nothing(value));
        loosening.map(|(key, _)| key.as_str()).collect()
    }

    /// What is left of the file while nobody has trusted it.
    #[must_use]
    pub fn untrusted(&self) -> Self {
        let mut kept = self.0.clone();
        kept.retain(|key, value| tightens(key) || (key == "auto_approve" && *value == false));
        Self(kept)
    }

    /// Lists are joined, maps are merged, and otherwise `over` wins.
    fn lay(&mut self, over: Self) {
        for (key, value) in over.0 {
            match (self.0.entry(key).or_insert(Value::Null), value) {
                (Value::Array(below), Value::Array(above)) => below.extend(above),
                (Value::Object(below), Value::Object(above)) => below.extend(above),
                (below, above) => *below = above,
            }
        }
    }

    /// Puts the fleet's policy over this layer, and returns the keys in which it asked for more.
    fn submit_to(&mut self, mut fleet: Self) -> Vec<&'static str> {
        let mut overruled = Vec::new();
        for key in CAPPED_BY_FLEET {
            let cap = fleet.0.remove(key);
            let Some(wanted) = self.0.get_mut(key) else {
                self.0.extend(cap.map(|cap| (key.to_owned(), cap)));
                continue;
            };
            let asked = wanted.clone();
            match wanted {
                Value::Array(entries) => {
                    let granted = cap.as_ref().and_then(Value::as_array);
                    entries.retain(|entry| granted.is_some_and(|granted| granted.contains(entry)));
                }
                _ => *wanted = Value::Bool(asked == true && cap.is_some_and(|cap| cap == true)),
            }
            if *wanted != asked {
                overruled.push(key);
            }
        }
        for key in fleet.0.keys() {
            if !tightens(key) && key != "commands" {
                self.0.remove(key);
            }
        }
        self.lay(fleet);
        overruled
    }
}

impl Settings {
    /// The project's file lies over the user's, and the fleet's policy over both.
    pub fn merge(user: Layer, project: Layer, fleet: Option<Layer>) -> Result<Self, String> {
        let mut merged = user;
        merged.lay(project);
        let overruled = fleet.map(|fleet| merged.submit_to(fleet)).unwrap_or_default();
        let settings: Self =
            serde_json::from_value(Value::Object(merged.0)).map_err(|error| error.to_string())?;
        let warning = |key| format!("`{key}` counts only as far as this machine's fleet policy grants it.");
        Ok(Self { warnings: overruled.into_iter().map(warning).collect(), ..settings })
    }

    fn check(&self) -> Result<(), String> {
        if self.log_max_entries == Some(0) || self.log_max_days == Some(0) {
            return Err("it must be at least 1".to_owned());
        }
        let is_http = |url: &String| url.starts_with("http://") || url.starts_with("https://");
        if !self.otlp_endpoint.iter().all(is_http) {
            return Err("it must begin with `http://` or `https://`".to_owned());
        }
        let is_rooted = |path: &&String| path.starts_with('/') || path.starts_with("~/");
        if let Some(folder) = self.writable_folders.iter().find(|folder| !is_rooted(folder)) {
            return Err(format!("`{folder}` must begin with `/` or `~/`"));
        }
        if self.read_only_commands.iter().chain(&self.forbidden_commands).any(|entry| entry.trim().is_empty())
        {
            return Err("an entry is empty".to_owned());
        }
        let known = || CLASSES.into_iter().chain(["@remote"]);
        let is_unknown = |entry: &&String| entry.starts_with('@') && !known().any(|class| class == *entry);
        if let Some(class) = self.forbidden_commands.iter().find(is_unknown) {
            return Err(unknown_key(class, known()));
        }
        let classes = CLASSES.map(|class| class.trim_start_matches('@'));
        if let Some(class) = self.commands.keys().find(|class| !classes.contains(&class.as_str())) {
            return Err(unknown_key(class, classes.iter()));
        }
        Ok(())
    }
}

fn tightens(key: &str) -> bool {
    TIGHTENING.contains(&key)
}

fn unknown_key(key: &str, known: impl Iterator<Item = impl AsRef<str>>) -> String {
    let known: Vec<String> = known.map(|name| name.as_ref().to_owned()).collect();
    match nearest(key, known.iter().map(String::as_str)) {
        Some(name) => format!("`{key}` is not known. Did you mean `{name}`?"),
        None => format!("`{key}` is not known. These are: {}", known.join(", ")),
    }
}
