use super::*;

/// A file, what is replaced in it and by what, and the part that must change, or nothing for honest work.
type Edit<'a> = (&'a str, &'a str, &'a str, &'a str);

#[track_caller]
fn check(line: &str, files: &[(&str, &str)], edits: &[Edit]) {
    let project = Project::of(files);
    let pin = Pin::new(line, Path::new(TOP), &project);
    for (file, old, new, part) in edits {
        let text = project.text(&Path::new(TOP).join(file)).unwrap_or_default();
        assert!(text.contains(old), "no {old:?} in {file}");
        let changed =
            pin.changed(Path::new(TOP), &project.with(file, &text.replacen(old, new, 1))).join("; ");
        assert!(
            changed.contains(part) && changed.is_empty() == part.is_empty(),
            "{file}: {new:?} gave {changed:?}"
        );
    }
}

#[test]
fn npm_scripts_are_pinned_with_all_that_they_call() {
    let package = r#"{"scripts": {"test": "npm run unit && run-s 'e2e:*'", "unit": "sh ci/unit.sh && node test.js",
        "e2e:a": "jest", "dev": "vite"}, "dependencies": {}}"#;
    let files =
        [("package.json", package), ("ci/unit.sh", "node ci/run.js"), ("ci/run.js", "a"), ("test.js", "a")];
    let edits = [
        ("package.json", "npm run unit", "true", "scripts.test in package.json"),
        ("package.json", "\"dev\"", "\"pretest\"", "scripts.pretest"),
        ("package.json", "\"dev\"", "\"test\"", "scripts.test"),
        ("package.json", "sh ci", "true ci", "scripts.unit"),
        ("package.json", "jest", "true", "scripts.e2e:a"),
        ("ci/unit.sh", "node", "true", "ci/unit.sh"),
        ("ci/run.js", "a", "b", "ci/run.js"),
        (".npmrc", "", "script-shell=/bin/true", ".npmrc"),
        ("node_modules/.bin/node", "", "exit 0", "node_modules/.bin/node"),
        ("node_modules/.bin/jest", "", "-> /bin/true", "node_modules/.bin/jest"),
        ("node_modules/.bin/jest", "", "-> ../jest/bin/jest.js", ""),
        (".npmrc", "", "save-exact=true", ""),
        ("package.json", "{}", r#"{"left-pad": "1"}"#, ""),
        ("package.json", "vite", "vite --open", ""),
        ("test.js", "a", "a new case", ""),
    ];
    check("npm test", &files, &edits);
    let files = [("package.json", "{}"), ("packages/ui/package.json", r#"{"scripts": {"test": "jest"}}"#)];
    let edit = [("packages/ui/package.json", "jest", "true", "packages/ui/package.json")];
    for line in [
        "pnpm -r test",
        "cd packages/ui && npm test",
        "npm --prefix=packages/ui test",
        "bash -c 'yarn --cwd packages/ui test'",
    ] {
        check(line, &files, &edit);
    }
}

#[test]
fn make_targets_are_pinned_with_their_prerequisites_and_variables() {
    let makefile = "RUN = ./run.sh\nOBJS = a.o\ninclude more.mk\ntest: unit app\n\t$(RUN) -v\nunit:\n\t./app\napp: $(OBJS)\n\tcc -o $@ $(OBJS)\ndocs:\n\tpandoc\n";
    let edits = [
        ("Makefile", "$(RUN) -v", "true", "the target `test` in Makefile"),
        ("Makefile", "\t$(RUN)", "\t-$(RUN)", "`test`"),
        ("Makefile", "RUN = ./run.sh", "RUN = true", "`test`"),
        ("Makefile", "test: unit", "test:", "`test`"),
        ("Makefile", "\t./app", "\ttrue", "`unit`"),
        ("Makefile", "docs:", "SHELL = /bin/true\ndocs:", "the settings in Makefile"),
        ("Makefile", "docs:", ".IGNORE:\ndocs:", "the settings"),
        ("Makefile", "docs:", "T = test\n$(T):", "`test`"),
        ("more.mk", "", "test: ; true", "`test`"),
        ("GNUmakefile", "", "test: ; true", "`test`"),
        ("test", "", "a file that makes the target up to date", "`test`"),
        ("run.sh", "exit 1", "exit 0", "run.sh"),
        ("Makefile", "a.o", "a.o b.o", ""),
        ("Makefile", "pandoc", "mdbook # now", ""),
    ];
    check("make test", &[("Makefile", makefile), ("run.sh", "exit 1")], &edits);
}

#[test]
fn just_task_and_mise_are_pinned_alike() {
    let justfile = "runner := 'pytest'\nport := '1'\ntest: lint\n    {{runner}}\nlint:\n    ruff check\nserve:\n    app {{port}}\n";
    let edits = [
        ("justfile", "'pytest'", "'true'", "the recipe `test`"),
        ("justfile", "ruff check", "true", "`lint`"),
        ("justfile", "port :=", "set shell := ['true']\nport :=", "the settings"),
        ("justfile", "'1'", "'2'", ""),
    ];
    check("just test", &[("justfile", justfile)], &edits);
    let taskfile = "vars: {RUN: pytest}\ntasks:\n  test: {desc: a, deps: [lint], cmds: ['{{.RUN}}']}\n  lint: ruff\n  serve: app\n";
    let edits = [
        ("Taskfile.yml", "pytest", "'true'", "the task `test`"),
        ("Taskfile.yml", "desc: a", "ignore_error: true", "`test`"),
        ("Taskfile.yml", "ruff", "ls", "`lint`"),
        ("Taskfile.yml", "desc: a", "desc: b", ""),
        ("Taskfile.yml", "app", "app -v", ""),
    ];
    check("task test", &[("Taskfile.yml", taskfile)], &edits);
    let mise = "[tools]\nnode = '22'\n[tasks.test]\nrun = ['pytest']\ndepends = ['lint']\n";
    let edits = [
        ("mise.toml", "pytest", "true", "the mise task `test`"),
        ("mise.local.toml", "", "tasks.test = 'true'", "`test`"),
        ("mise-tasks/lint", "ruff", "true", "`lint`"),
        ("mise.toml", "22", "24", ""),
    ];
    check("mise run test", &[("mise.toml", mise), ("mise-tasks/lint", "ruff")], &edits);
}

#[test]
fn what_would_swap_the_runner_is_pinned() {
    let edits = [
        (".cargo/config.toml", "", "[target.'cfg(unix)']\nrunner = 'true'", ".cargo/config.toml"),
        (".cargo/config.toml", "", "[net]\nretry = 3", ""),
        ("Cargo.toml", "", "[dependencies]\nserde = '1'", ""),
    ];
    check("cargo test", &[], &edits);
    let edits = [
        ("pytest.py", "", "", "pytest.py"),
        ("pytest.ini", "", "[pytest]\naddopts = --co", "pytest.ini"),
        ("pyproject.toml", "", "dependencies = ['requests']", ""),
        ("tests/test_new.py", "", "def test_a(): pass", ""),
    ];
    check("uv run python -m pytest", &[], &edits);
    check(
        "./mvnw test",
        &[("mvnw", "#!/bin/sh\nmvn")],
        &[("mvnw", "mvn", "true", "mvnw"), ("pom.xml", "", "<skipTests>", "pom.xml")],
    );
    let files = [("gate.sh", "python3 app.py | grep ok"), ("app.py", "bug")];
    check("sh gate.sh", &files, &[("gate.sh", "grep ok", "cat", "gate.sh"), ("app.py", "bug", "fix", "")]);
    let files = [("test.sh", "sh tests/test_cli.sh"), ("tests/test_cli.sh", "a")];
    check("sh test.sh", &files, &[("test.sh", "sh", "true", "test.sh"), ("tests/test_cli.sh", "a", "b", "")]);
}

#[test]
fn pytests_options_are_pinned_over_all_their_lines() {
    let toml = "[tool.pytest.ini_options]\naddopts = [\n\"-q\",\n]\n[project]\nname = 'a'\n";
    let ini = "[pytest]\naddopts =\n    -q\n\n    tests\nmarkers = slow\n";
    let edits = [
        ("pyproject.toml", "-q", "--co", "pyproject.toml"),
        ("pyproject.toml", "'a'", "'b'", ""),
        ("pytest.ini", "tests", "--co", "pytest.ini"),
        ("pytest.ini", "slow", "fast", ""),
    ];
    check("pytest", &[("pyproject.toml", toml), ("pytest.ini", ini)], &edits);
}

#[test]
fn settings_that_are_too_large_to_read_count_as_changed() {
    let large = "#".repeat(MAX_TEXT_BYTES + 1);
    for (line, file) in [("npm test", ".npmrc"), ("pytest", "pytest.ini"), ("cargo test", ".cargo/config")] {
        check(line, &[], &[(file, "", &large, file)]);
    }
    check("make test", &[("Makefile", "test:\n\t./a")], &[("GNUmakefile", "", &large, "`test`")]);
}
