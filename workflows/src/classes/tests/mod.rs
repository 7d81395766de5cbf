mod forms;
mod pins;

use std::path::PathBuf;

use super::*;
use crate::FileKind;

const TOP: &str = "/project";
const MAX_TEXT_BYTES: usize = 1 << 20;

/// Files by their path in the project. A text that begins with `-> ` makes a symlink.
#[derive(Clone)]
struct Project(BTreeMap<PathBuf, String>);

impl Project {
    fn of(files: &[(&str, &str)]) -> Self {
        files.iter().fold(Self(BTreeMap::new()), |project, (path, text)| project.with(path, text))
    }

    fn with(&self, path: &str, text: &str) -> Self {
        let mut files = self.0.clone();
        files.insert(Path::new(TOP).join(path), text.to_owned());
        Self(files)
    }

    fn classes(&self) -> Classes {
        Classes::detect(Path::new(TOP), &BTreeMap::new(), self)
    }
}

impl Facts for Project {
    fn kind(&self, path: &Path) -> Option<FileKind> {
        match self.0.get(path) {
            Some(text) => Some(if text.starts_with("-> ") { FileKind::Symlink } else { FileKind::File }),
            None => self.0.keys().any(|file| file.starts_with(path)).then_some(FileKind::Folder),
        }
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        Some(self.0.get(path)?.strip_prefix("-> ")?.into())
    }

    fn entries(&self, folder: &Path) -> Option<Vec<String>> {
        let names = self.0.keys().filter_map(|file| file.strip_prefix(folder).ok()?.iter().next()?.to_str());
        Some(names.map(String::from).collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn text(&self, path: &Path) -> Option<String> {
        self.0.get(path).filter(|text| text.len() <= MAX_TEXT_BYTES).cloned()
    }

    fn holds_tracked_files(&self, _: &Path) -> bool {
        true
    }
}

#[test]
fn the_test_command_is_found_from_the_projects_files() {
    let (script, pytest) = (r#"{"scripts": {"test": "jest"}}"#, "def test_a(): pass");
    let unittest = "import unittest\nclass T(unittest.TestCase): pass";
    let cases: &[(&[(&str, &str)], &str)] = &[
        (&[("Cargo.toml", "[package]")], "cargo test"),
        (&[("Cargo.toml", "[workspace]\r\n")], "cargo test --workspace"),
        (&[("go.mod", "")], "go test ./..."),
        (&[("pom.xml", "")], "mvn test"),
        (&[("build.gradle.kts", ""), ("gradlew", "")], "./gradlew test"),
        (&[("package.json", script), ("tests/test_a.py", pytest)], "npm test"),
        (&[("package.json", script), ("pnpm-lock.yaml", "")], "pnpm test"),
        (&[("package.json", script), ("bun.lock", "")], "bun run test"),
        (&[("package.json", "{}"), ("test/a.test.js", "")], "node --test"),
        (&[("tests/test_a.py", pytest)], "pytest"),
        (&[("test_a.py", pytest), ("a.py", "")], "pytest"),
        (&[("tests/test_a.py", pytest), ("a.py", "")], "pytest -o pythonpath=."),
        (&[("pyproject.toml", "[tool.pytest.ini_options]"), ("uv.lock", "")], "uv run pytest"),
        (&[("pytest.ini", ""), (".venv/bin/pytest", "")], ".venv/bin/pytest"),
        (&[("test_a.py", unittest)], "python3 -m unittest"),
        (&[("tests/test_a.py", unittest)], "python3 -m unittest discover -s tests"),
        (&[("manage.py", "")], "python3 manage.py test"),
        (&[("Makefile", "all:\n\tcc a.c\ntest: all\n\t./a"), ("Cargo.toml", "")], "make test"),
        (&[("Makefile", "check:\n\t./a")], "make check"),
        (&[("Makefile", "check:\n\tcargo clippy"), ("Cargo.toml", "")], "cargo test"),
        (&[("justfile", "test *args:\n    pytest {{args}}")], "just test"),
        (&[("Taskfile.yml", "tasks: {test: {cmds: [go test]}}")], "task test"),
        (&[("mise.toml", "[tasks.test]\nrun = 'pytest'")], "mise run test"),
        (
            &[("api/go.mod", ""), ("web/package.json", script)],
            "(cd api && go test ./...) && (cd web && npm test)",
        ),
        (
            &[("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#)],
            "none",
        ),
        (&[("Makefile", "all:\n\tcc a.c"), ("a.py", "")], "none"),
    ];
    for (files, line) in cases {
        assert_eq!(Project::of(files).classes().line("test").unwrap_or("none"), *line, "{files:?}");
    }
}

#[test]
fn tests_and_runner_settings_are_told_from_code() {
    let material = "tests/a.rs crates/x/tests/a/b.rs src/test/java/A.java src/a.test.ts a_test.go pkg/test_a.py \
        src/a/tests.rs conftest.py pytest.ini jest.config.js package.json .cargo/config.toml Makefile";
    assert_eq!(material.split_whitespace().find(|path| !is_test_material(Path::new(path))), None);
    let code = "src/main.rs src/contest.py latest.go src/testing.rs src/attest/a.ts README.md src/spec/a.rs";
    assert_eq!(code.split_whitespace().find(|path| is_test_material(Path::new(path))), None);
}
