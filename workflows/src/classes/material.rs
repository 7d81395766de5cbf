//! Which files are tests, and which tell a test runner what to do. Both are gitignore-style globs.

use std::path::Path;
use std::sync::LazyLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// The names that stand for these lists in `writable`.
pub const PATH_CLASSES: [&str; 2] = ["@tests", "@test-settings"];

const TESTS: &str = "
    **/tests/** **/test/** **/__tests__/** /spec/** **/e2e/** **/testdata/** **/__mocks__/**
    **/__snapshots__/** **/src/integrationTest/** **/src/androidTest/** **/src/testFixtures/**
    *.test.* *.spec.* *.cy.* *_test.* *_tests.* *_spec.* *-test.* test_*.* test-*.* test.* tests.*
    *.snap *.bats conftest.py
    *Test.java *Tests.java *IT.java *Test.kt *Tests.kt *Test.scala *Spec.scala *Spec.groovy *Tests.cs *Test.php";

/// Files that are there for the runner alone.
const RUNNER_SETTINGS: &str = "
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py .coveragerc
    sitecustomize.py usercustomize.py *.pth /pytest.py /pytest/** /unittest.py /unittest/**
    jest.config.* jest.setup.* setupTests.* vitest.config.* vitest.workspace.* vitest.setup.* .mocharc*
    ava.config.* playwright.config.* cypress.config.* karma.conf.* .taprc .nycrc* .c8rc* node.config.json
    .npmrc .yarnrc .yarnrc.yml bunfig.toml **/node_modules/** **/.venv/** **/venv/**
    **/.cargo/** nextest.toml junit-platform.properties testng.xml **/.mvn/** mvnw gradlew
    **/gradle/wrapper/** .rspec phpunit.xml* run_tests.* run-tests.* runtests.*";

/// Files that can hold the runner's settings among much else.
const MANIFESTS: &str = "
    package.json deno.json deno.jsonc pnpm-workspace.yaml vite.config.* pyproject.toml setup.cfg Cargo.toml
    go.work pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts gradle.properties
    Makefile makefile GNUmakefile *.mk justfile Justfile .justfile *.just Taskfile.* taskfile.*
    mise.toml .mise.toml mise.*.toml .mise.*.toml **/mise-tasks/** **/.mise/** **/.mise-tasks/**";

/// A `writable` entry as plain globs. Only a class, negated or not, becomes several.
pub fn expand_glob(glob: &str) -> Vec<String> {
    let (sign, name) = glob.split_at(usize::from(glob.starts_with('!')));
    let lists: &[&str] = match name {
        "@tests" => &[TESTS],
        "@test-settings" => &[RUNNER_SETTINGS, MANIFESTS],
        _ => return vec![glob.to_owned()],
    };
    lists.iter().flat_map(|list| list.split_whitespace()).map(|glob| format!("{sign}{glob}")).collect()
}

/// Whether a `writable` list's last word on `@tests` is to exclude them.
pub fn excludes_tests(globs: &[String]) -> bool {
    globs
        .iter()
        .rfind(|glob| glob.trim_start_matches('!') == "@tests")
        .is_some_and(|glob| glob.starts_with('!'))
}

/// Whether a path, relative to the project, is a test or a test runner's settings.
pub fn is_test_material(path: &Path) -> bool {
    static SETTINGS: LazyLock<Gitignore> = LazyLock::new(|| matcher("@test-settings"));
    is_test(path) || SETTINGS.matched(path, false).is_ignore()
}

pub fn is_test(path: &Path) -> bool {
    static TESTS: LazyLock<Gitignore> = LazyLock::new(|| matcher("@tests"));
    TESTS.matched(path, false).is_ignore()
}

fn matcher(class: &str) -> Gitignore {
    let mut globs = GitignoreBuilder::new("");
    let added = expand_glob(class).iter().try_for_each(|glob| globs.add_line(None, glob).map(drop));
    added.and_then(|()| globs.build()).unwrap_or_else(|_| Gitignore::empty())
}
