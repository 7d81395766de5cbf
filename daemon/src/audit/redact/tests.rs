use serde_json::json;

use super::{MARK, Redactor};

fn redact(text: &str) -> String {
    Redactor::default().text(text).into_owned()
}

/// In each line, what stands between « and » must go, and nothing else. `~` keeps scanners off our fakes.
const CASES: &str = r#"
export GITHUB_TOKEN=«abc123» && make
DB_PASSWORD='«two words»' AWS_SECRET_ACCESS_KEY="«a/b»" ./run
PGPASSWORD=«postgres» psql -U postgres
STRIPE_KEY=«abc» MYSQL_PWD=«abc» API_KEY_2=«abc» run
deploy --password «hunter2» --api-key=«k» --token "«t u»" --verbose
curl -H "Authorization: Bearer «abc.def»" -H 'X-Api-Key: «k1»' https://example.com
curl -H 'Authorization: Basic «dXNlcjpwdw==»' -H "Cookie: «a=1; b=2»" x
curl -u admin:«hunter2» x; curl --user=admin:«pw» y
curl 'https://example.com/v1?access_token=«abc»&page=2'
curl -d '{"user": "a", "password": "«p w»"}' x
curl -d "{\"apiKey\":\"«p w»\",\"n\":1}" x
git clone https://dev:«p@ss»@example.com/r.git
psql postgres://app:«hunter2»@db:5432/app; redis-cli -u redis://:«pw»@h
mysql -u root -p«hunter2» app; mkdir -p a
sshpass -p «hunter2» ssh h
docker login -u me -p «hunter2» && docker run -p 80:80 x
echo «hunter2» | docker login --password-stdin
printf '%s' «hunter2» | docker login --password-stdin
gh secret set NAME --body '«v»'
aws configure set aws_secret_access_key «abc»
psql -c "ALTER USER a WITH PASSWORD '«x y»'"
mysql -e "CREATE USER a IDENTIFIED BY '«x»'"
client_secret: «abc»
password = "«abc»"
echo «gh~p_abcdefghijklmnopqrstuvwxyzabcdefghij» «AK~IAIOSFODNN7EXAMPLE».
echo «sk~-ant-api03-Abc123Def456Ghi789» «xo~xb-1234567890-abcdefghij»
printf 'a\n«gl~pat-Abc123Def456Ghi789xy»'
echo «ey~JhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl»
echo «wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY»
curl https://hooks.slack.com/services/«T0/B0/abc»
printf -- '-----BEGIN RSA PRI~VATE KEY-----\«nMIIEowIBAAKCAQEAabcdefgh\nMIIEowIBAAKCAQEAabcdefgh\nab==»\n-----END RSA PRI~VATE KEY-----'
cargo test --workspace && git commit -m "auth: fix the token parser"
git show 3f786850e387550fdab836ed7e6dc881de23001b:src/main/java/FooBarBaz2Test.java
sort --key=2 f; echo $PWD; PWD=/x max_tokens=5 npm_config_registry=x npm i
TOKEN=$(cat f) PASSWORD="$PW" SECRET= make --password-file /run/pw
grep -rn "password=" src; rm -rf x; echo "done"
echo "token='$(rm -rf x)'"
use crate::token::Kind; if token == other; let secret = load();
pytest tests/test_password.py::test_reset task-sk-learn-pipeline
ssh://git@example.com/r.git
"#;

#[test]
fn hides_secrets_and_nothing_else() {
    for case in CASES.lines().map(|case| case.replace('~', "")) {
        let expected: Vec<_> = case
            .split(['«', '»'])
            .enumerate()
            .map(|(n, part)| if n % 2 == 0 { part } else { MARK })
            .collect();
        assert_eq!(redact(&case.replace(['«', '»'], "")), expected.concat());
    }
}

#[test]
fn hides_half_a_private_key_but_no_command_between_its_markers() {
    let (begin, end) = ["BEGIN", "END"].map(|side| format!("-----{side} OPENSSH PRIVATE KEY-----")).into();
    let body = "b3blbnnzac1rzxktdjeaaaaa\nb3blbnnzac1rzxktdjeaaaaa\nab==";
    assert_eq!(redact(&format!("{begin}\n{body}")), format!("{begin}\n{MARK}"));
    assert_eq!(redact(&format!("{body}\n{end}\nok")), format!("{MARK}\n{end}\nok"));
    let sly = format!("echo {begin}; rm -rf src; echo '' {end}");
    assert_eq!(redact(&sly), sly);
}

#[test]
fn hides_a_known_secret_where_it_is_quoted_alone() {
    let mut redactor = Redactor::default();
    redactor.text("mysql -phunter2");
    assert_eq!(redactor.text("`-phunter2` is not understood."), "`-p[redacted]` is not understood.");
}

#[test]
fn json_keeps_its_shape_and_what_is_public() {
    let mut data = json!({ "db": { "password": "x", "port": 1 }, "auth": "ok", "notes": ["TOKEN=abc"] });
    Redactor::default().json(&mut data, &|text| text == "ok");
    let expected =
        json!({ "db": { "password": MARK, "port": 1 }, "auth": "ok", "notes": ["TOKEN=[redacted]"] });
    assert_eq!(data, expected);
}

/// Any of these would take minutes if a scan were quadratic.
#[test]
fn repeats_are_read_once() {
    let repeats = [
        "token=",
        "token=$a",
        "token=\"",
        "sk-",
        "://",
        "mysql -p'",
        "PRIVATE KEY",
        "cookie:",
        "curl -u ",
        "é'",
    ];
    for repeat in repeats {
        let text = repeat.repeat(200_000 / repeat.len()) + "(";
        assert!(redact(&text).len() < text.len() * MARK.len());
    }
}
