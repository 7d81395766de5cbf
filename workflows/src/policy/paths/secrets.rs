//! Files that hold secrets, known by name.

use std::path::Path;

use phasewall_parsers::pattern;

use super::globs::Globs;
use super::zones::{self, Zones};

/// Patterns for the last names of a path. A closing `/` takes in all below that folder.
const SECRET: &[&str] = &[
    ".env",
    ".env.*",
    "*.env",
    ".dev.vars",
    ".ssh/",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ecdsa_sk",
    "id_ed25519",
    "id_ed25519_sk",
    "ssh_host_*_key",
    "*.key",
    "*key.pem",
    "*.p12",
    "*.pfx",
    ".gnupg/",
    ".password-store/",
    "Library/Keychains/",
    ".local/share/keyrings/",
    ".aws/credentials",
    ".aws/sso/",
    ".aws/cli/",
    ".azure/",
    ".config/gcloud/",
    "application_default_credentials.json",
    ".kube/config",
    ".docker/config.json",
    ".config/containers/auth.json",
    ".config/gh/hosts.yml",
    ".config/glab-cli/config.yml",
    ".config/doctl/config.yaml",
    ".config/rclone/rclone.conf",
    ".config/sops/age/",
    ".config/git/credentials",
    ".git-credentials",
    ".netrc",
    ".pgpass",
    ".my.cnf",
    ".pypirc",
    ".s3cfg",
    ".vault-token",
    ".cargo/credentials*",
    ".gem/credentials",
    ".terraform.d/credentials.tfrc.json",
    "huggingface/token",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".gemini/oauth_creds.json",
    "opencode/auth.json",
    ".pi/agent/auth.json",
    "etc/shadow",
    "etc/gshadow",
    "run/secrets/",
];

/// A project's files of these names are mere settings.
const SECRET_IN_HOME: &[&str] = &[".npmrc", ".yarnrc.yml", ".m2/settings.xml", ".gradle/gradle.properties"];

/// Folders that are read whole for little but the secret in them.
const STORES: &[&str] =
    &[".ssh", ".gnupg", ".aws", ".azure", ".config/gcloud", ".kube", ".docker", ".config/gh"];

const HARMLESS: &[&str] = &[
    "*example*",
    "*sample*",
    "*template*",
    "*.tmpl",
    "*.tpl",
    "*.dist",
    "*.default",
    "*.defaults",
    "*.schema",
    "*.d.ts",
    "*.pub",
    "*pub*key.pem",
    ".ssh/known_hosts*",
    ".ssh/authorized_keys",
    ".ssh/allowed_signers",
    ".ssh/config",
];

/// A pattern that picks one of these out of other names is after a secret.
const TELLING_NAMES: [&str; 6] = [".env", ".env.local", ".env.production", ".netrc", "id_rsa", "id_ed25519"];

pub struct Secrets<'a> {
    /// The settings' `secret_paths`.
    pub added: &'a [String],
    pub zones: &'a Zones,
}

impl Secrets<'_> {
    pub fn is_file(&self, path: &Path) -> bool {
        let path_text = path.to_string_lossy();
        let names: Vec<&str> = path_text.split('/').collect();
        let is_among = |patterns: &[&str]| patterns.iter().any(|pattern| names_match(pattern, &names));
        let in_home = path.strip_prefix(&self.zones.home).ok();
        (is_among(SECRET) && !is_among(HARMLESS))
            || in_home.is_some_and(|inside| SECRET_IN_HOME.iter().any(|secret| inside == Path::new(secret)))
            || self.is_added(path)
    }

    /// Whether reading all of a folder, or the entries with these names, is reading a secret by name.
    pub fn is_tree(&self, folder: &Path, names: &[String]) -> bool {
        let is_store = self.is_store(folder);
        if names.is_empty() {
            return is_store || self.is_file(&folder.join("any"));
        }
        is_store || names.iter().any(|name| is_telling(name) || self.is_file(&folder.join(name)))
    }

    pub fn is_store(&self, folder: &Path) -> bool {
        let in_home = folder.strip_prefix(&self.zones.home).ok();
        in_home.is_some_and(|inside| STORES.iter().any(|store| inside == Path::new(store)))
    }

    fn is_added(&self, path: &Path) -> bool {
        if self.added.is_empty() {
            return false;
        }
        let from_root = path.strip_prefix("/").unwrap_or(path);
        let home = globset::escape(&self.zones.home.to_string_lossy());
        let rooted = self.added.iter().filter_map(|glob| match glob.strip_prefix("~/") {
            Some(below) => Some(format!("{home}/{below}")),
            None => glob.starts_with('/').then(|| glob.clone()),
        });

        let inside = zones::relative(&self.zones.projects, path).unwrap_or(from_root);
        // A `!` in one settings file must not take back the entry of another.
        let plain: Vec<String> = self.added.iter().filter(|glob| !glob.starts_with('!')).cloned().collect();
        Globs::of(&plain).matches(inside) || Globs::of(&rooted.collect::<Vec<_>>()).matches(from_root)
    }
}

/// Whether a pattern for a last name singles out a well-known secret, as `.env*` does and `*` does not.
pub fn is_telling(name: &str) -> bool {
    let is_wide = pattern::is_sweeping(name) || pattern::matches(name, "settings.local");
    !is_wide && TELLING_NAMES.iter().any(|secret| pattern::matches(name, secret))
}

fn names_match(known: &str, names: &[&str]) -> bool {
    let ends_with = |known: &str, names: &[&str]| {
        let mut names = names.iter().rev();
        known.rsplit('/').all(|part| {
            names.next().is_some_and(|name| part.eq_ignore_ascii_case(name) || pattern::matches(part, name))
        })
    };
    match known.strip_suffix('/') {
        Some(folder) => {
            (1..names.len()).filter_map(|end| names.get(..end)).any(|names| ends_with(folder, names))
        }
        None => ends_with(known, names),
    }
}
