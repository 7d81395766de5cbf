use phasewall_parsers::{Target, split_words};

use super::*;

fn polyglot() -> Project {
    let package = r#"{"scripts": {"test": "jest", "lint": "eslint .", "build": "tsc"}, "devDependencies": {"jest": "1"}}"#;
    Project::of(&[
        ("Cargo.toml", ""),
        ("go.mod", ""),
        ("pom.xml", ""),
        ("build.gradle", ""),
        ("package.json", package),
        ("pyproject.toml", "[tool.ruff]\n[tool.pytest]"),
        ("Makefile", "all:\n\tcc\ntest:\n\tnode --test"),
        ("justfile", "test:\n  true"),
        ("tests/test_a.py", ""),
        ("write.py", ""),
        ("write.js", ""),
        ("deploy/run.js", ""),
        ("out", "-> /tmp"),
        ("/tmp/test_x.py", ""),
    ])
}

fn covers(classes: &Classes, class: &str, line: &str, folder: &str) -> bool {
    let word = |word: String| match word.as_str() {
        "$x" => Word::Unknown(word),
        _ if word.contains("*.py") => Word::Glob(word),
        _ => Word::Text(word),
    };
    let words = split_words(line).unwrap().into_iter().map(word).collect();
    let command = Command { words, folders: vec![Target::Path(folder.into())], ..Command::default() };
    classes.covers(class, &command, Path::new(TOP), &polyglot())
}

/// Each line is a command, and one that begins with `!` must not be covered.
#[track_caller]
fn judge(classes: &Classes, class: &str, lines: &str) {
    let is_wrong =
        |line: &&str| covers(classes, class, line.trim_start_matches('!'), TOP) == line.starts_with('!');
    let wrong: Vec<_> =
        lines.lines().map(str::trim).filter(|line| !line.is_empty()).filter(is_wrong).collect();
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn test_commands_are_covered_when_filtered_or_launched() {
    let lines = "
        cargo test
        cargo +nightly -q test -p core --lib parser::words -- --nocapture --test-threads=1
        cargo nextest run -E 'test(a)'
        pytest -xvs tests/test_a.py::Case::test_b[a/b@c] -k 'a > b' --tb=short -n 4 -rsx
        pytest tests/*.py --cov=src --cov-report term-missing -p no:cacheprovider
        python3.12 -m pytest -q
        uv run --frozen python -m pytest tests
        .venv/bin/pytest
        python -m unittest -v tests.test_a.Case.test_b
        python3 -m unittest discover -s tests -p test_a.py
        npm test -- --watch=false -t adds
        npm t
        npm test -w @acme/ui
        pnpm -w test
        pnpm --filter @acme/ui test -t adds
        npm run test:fixtures
        node --test 'tests/**/*.test.js'
        npm run test:unit --silent
        yarn test src/a.test.ts
        npx jest --testPathPattern=a --no-coverage
        node --test --test-name-pattern=a tests
        go test -v -run 'TestA|TestB' -count=1 --tags x ./pkg/...
        ./mvnw -q -Dtest=A#b clean test
        ./gradlew :app:test --tests 'a.B*'
        make -j4 test
        make -j 4 -C tests test-unit
        just test tests/test_a.py";
    judge(&polyglot().classes(), "test", lines);
}

#[test]
fn what_writes_loads_or_leaves_the_project_is_not_covered() {
    let lines = "
        !cargo build
        !cargo run test
        !cargo test --config target.x.runner=sh
        !cargo test -- --logfile src/lib.rs
        !cargo test --manifest-path /tmp/Cargo.toml
        !cargo +/tmp/chain test
        !cargo test $x
        !pytest --junitxml=src/a.py
        !pytest --basetemp src
        !pytest -p write
        !pytest -o addopts=-x
        !pytest --cov-report=html:src
        !pytest /tmp/test_x.py
        !pytest ../elsewhere
        !pytest out/test_x.py
        !pytest write.py
        !pytest *.py
        !pytest @arguments
        !pytest -k @arguments
        !./pytest
        !python pytest
        !python write.py -m pytest
        !python -m unittest write
        !python -m unittest discover -p write.py
        !python -m unittest os.abort
        !uv run --with evil pytest
        !npm run deploy
        !npm run test:update
        !npm test -- -u
        !npm test --script-shell=./x
        !npm test --prefix /tmp
        !npm test -- write.js
        !npm install test
        !npm run -t deploy test
        !npm -f publish test
        !npm run --cwd deploy test
        !pnpm run -w deploy test
        !pnpm --filter test run -t deploy test
        !npm test -g write.js
        !npm test -- -r ./write
        !npm test -- --filter=./write.js
        !npm run test:bless
        !npx pytest
        !python -m make test
        !python -m unittest discover write
        !python -m unittest discover -s write
        !python -m unittest discover deploy run.py
        !node --test '*.js'
        !make test deploy
        !npx mocha
        !node write.js --test
        !node --test write.js
        !node --test-name-pattern --test tests
        !node tests/test_a.py
        !go test -exec ./x
        !go test -coverprofile=main.go
        !go test -c -o main.go
        !mvn test deploy
        !mvn clean
        !mvn test -DargLine=-javaagent:x
        !gradle test --init-script x
        !make
        !make test install
        !make test SHELL=./x
        !make -f /tmp/m test
        !just test deploy
        !just test 'tests/a.py; rm b'";
    let classes = polyglot().classes();
    judge(&classes, "test", lines);
    assert!(covers(&classes, "test", "cargo test", "/project/tests"));
    assert!(!covers(&classes, "test", "cargo test", "/project/out"));
}

#[test]
fn a_linter_that_fixes_is_not_covered() {
    let classes = polyglot().classes();
    let lint = "
        cargo clippy --all-targets -- -D warnings
        cargo fmt --all -- --check
        ruff check .
        npm run lint
        npx eslint src
        go vet ./...
        !cargo fmt
        !cargo clippy --fix
        !ruff check --fix
        !ruff format
        !ruff format . -- --check
        !npm run lint -- --fix
        !npm run lint:fix
        !cargo test";
    judge(&classes, "lint", lint);
    judge(
        &classes,
        "build",
        "cargo build --release \n make \n npm run build \n !go build -o main.go \n !cargo install x",
    );
}

#[test]
fn a_chosen_line_takes_the_place_of_what_was_found() {
    let chosen =
        |line: &str| Classes::detect(Path::new(TOP), &[("test".into(), line.into())].into(), &polyglot());
    let lines = "./check.sh all \n ./check.sh all tests/test_a.py \n !./check.sh \n !./check.sh all deploy \n !cargo test";
    judge(&chosen("CI=1 timeout 60 ./check.sh all 2>&1"), "test", lines);
    let lines = "pytest -p mine -x tests \n pytest -q \n !pytest -p other \n !pytest -p mine --basetemp=src \n !npm test";
    judge(&chosen("cd tests && pytest -p mine"), "test", lines);
}

#[test]
fn a_runner_is_given_nothing_else_to_run() {
    let chosen = |class: &str, line: &str| {
        Classes::detect(Path::new(TOP), &[(class.into(), line.into())].into(), &polyglot())
    };
    judge(&chosen("test", "mocha"), "test", "mocha tests \n !mocha deploy \n !mocha write \n !mocha .");
    judge(&chosen("test", "tox"), "test", "tox -q -- tests \n !tox exec -- touch a");
    judge(&chosen("test", "make test"), "test", "make test \n !make test deploy");
    judge(&chosen("lint", "tsc --noEmit"), "lint", "tsc --noEmit -p . \n !npx tsc --noEmit false");
}
