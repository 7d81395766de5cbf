//! Which of the starter's variables may be written to disk.

use std::collections::BTreeMap;

/// A variable with one of these in its name is taken for a secret.
const SECRET_NAMES: [&str; 15] = [
    "AUTH", "CERT", "COOKIE", "CRED", "DSN", "JWT", "KEY", "PASS", "PRIVATE", "SALT", "SECRET", "SESSION",
    "SIGN", "TOKEN", "WEBHOOK",
];

/// Names say too little, so a value is kept only if it also looks harmless: paths, or short words.
pub fn without_secrets(environment: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let harmless = |name: &str, value: &str| {
        let name = name.to_ascii_uppercase();
        let is_paths =
            value.starts_with('/') && value.split(':').any(|path| std::path::Path::new(path).exists());
        let named_secret = SECRET_NAMES.iter().any(|part| name.contains(part))
            || name.split('_').any(|word| matches!(word, "PAT" | "PIN" | "PW" | "PWD"));
        name == "PATH"
            || is_paths
            || !named_secret && !value.contains('@') && value.split(separates).all(is_plain)
    };
    environment
        .iter()
        .filter(|(name, value)| harmless(name, value))
        .map(|(n, v)| (n.clone(), v.clone()))
        .collect()
}

fn separates(character: char) -> bool {
    character.is_whitespace() || ":,;=/.".contains(character)
}

/// Keys are long, or mix letters with digits at some length.
fn is_plain(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    word.len() < 10 || word.len() < 24 && digits == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_settings_and_paths_and_drops_secrets() {
        let kept = [
            ("PATH", "/nowhere/0123456789abcdef0123456789/bin:/bin"),
            ("SSL_CERT_DIR", "/"),
            ("LANG", "C.UTF-8"),
            ("RUSTFLAGS", "-C target-cpu=native"),
            ("DATABASE_URL", "postgres://localhost:5432/app"),
        ];
        let dropped = [
            ("GITHUB_TOKEN", "x"),
            ("db_password", "hunter2"),
            ("MYSQL_PWD", "hunter2"),
            ("REDIS_URL", "redis://app:hunter2@localhost"),
            ("STRIPE", "sk_live_4eC39HqLyjWDarj"),
            ("AWS", "/k7MDENGbPxRfiCYEXAMPLE123"),
        ];
        let map =
            |pairs: &[(&str, &str)]| pairs.iter().map(|(n, v)| (n.to_string(), v.to_string())).collect();
        assert_eq!(without_secrets(&map(&[&kept[..], &dropped[..]].concat())), map(&kept));
    }
}
