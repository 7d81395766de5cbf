//! Finds a project's commands from its files.

use phasewall_parsers::quote;

use super::Classes;
use super::folder::Folder;
use super::runners::task_names;
use super::tasks::{self, TaskRunner};

/// What the project set up for itself comes first, so that it is what a `run` guard runs.
const FINDERS: [fn(&Folder, &mut Classes); 7] = [task_runners, rust, go, java, node, python, make_check];

pub fn classes(top: &Folder) -> Classes {
    let mut classes = found_in(top);
    let mut below = Classes::default();
    // A folder of tests is no package of its own.
    for package in top.packages().into_iter().filter(|package| !package.label("").starts_with("test")) {
        let found = found_in(&package);
        for (class, tools) in found.tools {
            classes.tools.entry(class).or_default().extend(tools);
        }
        for (class, line) in found.lines.iter().filter_map(|(class, lines)| Some((class, lines.first()?))) {
            below.add(class, format!("(cd {} && {line})", quote(&package.label(""))));
        }
    }
    for (class, lines) in below.lines {
        classes.lines.entry(class).or_insert_with(|| vec![lines.join(" && ")]);
    }
    classes
}

fn found_in(folder: &Folder) -> Classes {
    let mut classes = Classes::default();
    FINDERS.iter().for_each(|find| find(folder, &mut classes));
    classes
}

impl Classes {
    fn add(&mut self, class: &str, line: impl Into<String>) {
        self.lines.entry(class.to_owned()).or_default().push(line.into());
    }

    fn enable(&mut self, class: &str, tool: &str) {
        self.tools.entry(class.to_owned()).or_default().insert(tool.to_owned());
    }

    /// A tool that serves all three classes, with its line for each.
    fn add_toolchain(&mut self, tool: &str, program: &str, arguments: [&str; 3]) {
        for (class, arguments) in ["test", "lint", "build"].into_iter().zip(arguments) {
            self.enable(class, tool);
            if !arguments.is_empty() {
                self.add(class, format!("{program} {arguments}"));
            }
        }
    }

    fn add_tasks(&mut self, runner: &TaskRunner, command: &str, folder: &Folder) {
        for class in ["test", "lint", "build"] {
            let mut names = task_names(class).iter();
            if let Some(name) =
                names.find(|name| (runner.find)(folder, name).is_some_and(|task| !task.is_stub()))
            {
                self.enable(class, runner.tool);
                // `bun test` is Bun's own runner, and not the script.
                let is_short = runner.tool == "npm" && *name == "test" && !command.starts_with("bun");
                self.add(
                    class,
                    format!("{} {name}", if is_short { command.trim_end_matches(" run") } else { command }),
                );
            }
        }
    }
}

fn task_runners(folder: &Folder, classes: &mut Classes) {
    for (runner, command) in
        [(&tasks::JUST, "just"), (&tasks::TASK, "task"), (&tasks::MISE, "mise run"), (&tasks::MAKE, "make")]
    {
        classes.add_tasks(runner, command, folder);
    }
    if (tasks::MAKE.find)(folder, "")
        .is_some_and(|task| task.needs.iter().any(|first| task_names("build").contains(&first.as_str())))
    {
        classes.add("build", "make");
    }
}

/// By GNU's conventions it runs the tests, but elsewhere it often only lints.
fn make_check(folder: &Folder, classes: &mut Classes) {
    if !classes.lines.contains_key("test") && (tasks::MAKE.find)(folder, "check").is_some() {
        classes.add("test", "make check");
    }
}

fn rust(folder: &Folder, classes: &mut Classes) {
    if let Some(manifest) = folder.text("Cargo.toml") {
        let is_workspace = manifest.lines().any(|line| line.trim() == "[workspace]");
        let test = if is_workspace { "test --workspace" } else { "test" };
        classes.add_toolchain("cargo", "cargo", [test, "clippy", "build"]);
    }
}

fn go(folder: &Folder, classes: &mut Classes) {
    if folder.has("go.mod") {
        classes.add_toolchain("go", "go", ["test ./...", "vet ./...", "build ./..."]);
    }
}

fn java(folder: &Folder, classes: &mut Classes) {
    let wrapper_or = |wrapper, program| if folder.has(wrapper) { wrapper } else { program };
    if folder.has("pom.xml") {
        let lint = if folder.mentions(&["pom.xml"], "checkstyle") { "checkstyle:check" } else { "" };
        classes.add_toolchain("maven", wrapper_or("./mvnw", "mvn"), ["test", lint, "compile"]);
    }
    if ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]
        .iter()
        .any(|name| folder.has(name))
    {
        classes.add_toolchain(
            "gradle",
            wrapper_or("./gradlew", "gradle"),
            ["test", "check -x test", "assemble"],
        );
    }
}

fn node(folder: &Folder, classes: &mut Classes) {
    let Some(manifest) = tasks::npm::manifest(folder) else { return };
    let locks =
        [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun")];
    let manager = locks.iter().find(|(lock, _)| folder.has(lock)).map_or("npm", |(_, manager)| manager);
    classes.add_tasks(&tasks::NPM, &format!("{manager} run"), folder);
    let depends_on = |name: &str| {
        ["dependencies", "devDependencies"].iter().any(|list| manifest.locate(&[list, name]).is_some())
    };
    for (class, package, line) in [
        ("test", "jest", "jest"),
        ("test", "vitest", "vitest run"),
        ("test", "mocha", "mocha"),
        ("lint", "eslint", "eslint ."),
        ("lint", "typescript", "tsc --noEmit"),
        ("lint", "prettier", "prettier --check ."),
        ("build", "typescript", "tsc"),
    ] {
        if depends_on(package) {
            classes.enable(class, package);
            classes.add(class, format!("npx --no-install {line}"));
        }
    }
    let is_test =
        |name: &String| [".test.js", ".test.mjs", ".test.cjs"].iter().any(|end| name.ends_with(end));
    if !classes.lines.contains_key("test")
        && ["", "test", "tests", "src"].iter().any(|at| folder.at(at).entries().iter().any(is_test))
    {
        classes.add("test", "node --test");
    }
}

const PYTHON_SETTINGS: [&str; 7] = [
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "tox.ini",
    "requirements.txt",
    "requirements-dev.txt",
    "Pipfile",
];

fn python(folder: &Folder, classes: &mut Classes) {
    let managers =
        [("uv.lock", "uv"), ("poetry.lock", "poetry"), ("pdm.lock", "pdm"), ("Pipfile.lock", "pipenv")];
    let manager = managers.iter().find(|(lock, _)| folder.has(lock)).map(|(_, manager)| *manager);
    let started = |tool: &str| {
        let local = [".venv", "venv"]
            .map(|venv| format!("{venv}/bin/{tool}"))
            .into_iter()
            .find(|path| folder.has(path));
        local.or(manager.map(|manager| format!("{manager} run {tool}"))).unwrap_or_else(|| tool.to_owned())
    };
    if let Some(line) = python_tests(folder, &started) {
        classes.add("test", line);
        ["pytest", "unittest"].into_iter().for_each(|tool| classes.enable("test", tool));
    }
    if folder.has("tox.ini") && folder.mentions(&["tox.ini"], "[testenv") {
        classes.enable("test", "tox");
    }
    for (tool, arguments, own_files) in [
        ("ruff", "check .", "ruff.toml .ruff.toml"),
        ("flake8", ".", ".flake8"),
        ("mypy", ".", "mypy.ini .mypy.ini"),
        ("pyright", ".", "pyrightconfig.json"),
        ("pylint", ".", ".pylintrc pylintrc"),
        ("black", "--check .", ""),
    ] {
        if own_files.split_whitespace().any(|name| folder.has(name))
            || folder.mentions(&PYTHON_SETTINGS, tool)
        {
            classes.enable("lint", tool);
            classes.add("lint", format!("{} {arguments}", started(tool)));
        }
    }
    if folder.mentions(&["pyproject.toml"], "[build-system]") {
        classes.enable("build", "python-build");
        let builder = manager.filter(|manager| *manager != "pipenv").map(String::from);
        classes.add(
            "build",
            format!("{} build", builder.unwrap_or_else(|| format!("{} -m", started("python3")))),
        );
    }
}

fn python_tests(folder: &Folder, started: &dyn Fn(&str) -> String) -> Option<String> {
    let is_set_up = ["pytest.ini", "conftest.py"].iter().any(|name| folder.has(name))
        || folder.mentions(&PYTHON_SETTINGS, "pytest");
    let is_test =
        |name: &String| name.ends_with("_test.py") || name.starts_with("test") && name.ends_with(".py");
    let tests = ["tests", "test", ""].into_iter().find_map(|place| {
        let names: Vec<_> = folder.at(place).entries().into_iter().filter(is_test).take(8).collect();
        let texts: Vec<_> = names.iter().filter_map(|name| folder.at(place).text(name)).collect();
        (!texts.is_empty()).then_some((place, texts))
    });
    let needs_no_pytest =
        |text: &String| text.contains("unittest") && text.contains("TestCase") && !text.contains("pytest");
    // Without this, tests cannot import a module that lies at the top and is not installed.
    let has_loose_modules = folder
        .entries()
        .iter()
        .any(|name| name.ends_with(".py") || folder.has(&format!("{name}/__init__.py")));
    let is_rooted = |place: &str| place.is_empty() || folder.has(&format!("{place}/__init__.py"));
    let sets_path = tests.as_ref().is_some_and(|(place, _)| is_rooted(place))
        || folder.has("conftest.py")
        || folder.mentions(&["pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"], "pythonpath");
    let path = if has_loose_modules && !sets_path { " -o pythonpath=." } else { "" };
    match tests {
        _ if !is_set_up && folder.has("manage.py") => Some(format!("{} manage.py test", started("python3"))),
        Some((place, texts)) if !is_set_up && texts.iter().all(needs_no_pytest) => {
            let start = if is_rooted(place) { String::new() } else { format!(" discover -s {place}") };
            Some(format!("{} -m unittest{start}", started("python3")))
        }
        None if !is_set_up => None,
        _ => Some(format!("{}{path}", started("pytest"))),
    }
}
