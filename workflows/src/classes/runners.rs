//! The forms of each tool that a class covers.
//!
//! A flag is listed only if it chooses what runs or how the result is shown. One that names an output
//! file, loads a plugin, rewrites snapshots or runs another program is left out, and so is not covered.

pub struct Runner {
    pub class: &'static str,
    /// The name by which `detect` switches it on.
    pub tool: &'static str,
    /// The program and its subcommands. `|` parts other spellings of a word.
    pub command: &'static str,
    /// `-k=` takes any value, `-C/` a path that exists in the project, and `--cov?` a value only after `=`.
    /// `-n#` takes a count, `-p~` a pattern for tests' names, and `-f:a,b` one of those words.
    /// `--filter%` takes a name or a folder, but no file. `--check!` must be given.
    pub flags: &'static [&'static str],
    pub operands: Operands,
}

#[derive(Clone, Copy)]
pub enum Operands {
    /// Filters, or paths inside the project that are only read.
    Paths,
    /// Folders and test files. The tool would run any file that it was given.
    Tests,
    /// The same, but no filter: a word that names nothing would be a subcommand or a module.
    ExistingTests,
    /// Those, or their dotted names.
    Modules,
    /// Tasks whose names say that they belong to the class.
    Tasks,
    /// One such task, then what is handed on to its script.
    Script,
    /// At least one of these goals, and perhaps `clean`.
    Goals(&'static str),
}
use Operands::{ExistingTests, Goals, Modules, Paths, Script, Tasks, Tests};

const CARGO: &str =
    "-q --quiet -v --verbose --color= --locked --frozen --offline -p= --package= --workspace --all
    --exclude= --lib --bins --bin= --examples --example= --tests --test= --benches --bench= --all-targets -F=
    --features= --all-features --no-default-features -r --release --profile= -j= --jobs= --keep-going
    --message-format= --manifest-path/";
const LIBTEST: &str = "--doc --no-run --no-fail-fast --nocapture --no-capture --show-output --exact --ignored
    --include-ignored --skip= --list --test-threads= --format=";
const NEXTEST: &str =
    "-E= --filterset= -P= --retries= --run-ignored= --fail-fast --status-level= --failure-output=";

const PYTEST: &str = "-v --verbose -q --quiet -x --exitfirst -s -l --showlocals -k= -m= -r= -n# --dist= --tb=
    --maxfail= --lf --last-failed --ff --failed-first --nf --new-first --sw --stepwise --co --collect-only
    --durations= --durations-min= --capture= --show-capture= --color= --no-header --no-summary --full-trace
    --disable-warnings --disable-pytest-warnings --strict-markers --runxfail --deselect= --ignore= --ignore-glob=
    --setup-show --fixtures --markers --timeout= --log-level= --log-cli-level= --import-mode= --asyncio-mode=
    --continue-on-collection-errors --cov? --no-cov --cov-branch --cov-fail-under= --cov-report:term,term-missing
    -p:no:cacheprovider,no:warnings,no:randomly,no:logging -W:error,ignore,default,ignore::DeprecationWarning
    --version --help";
const UNITTEST: &str =
    "-v --verbose -q --quiet -f --failfast -b --buffer -c --catch --locals -k= --durations=
    -s/ --start-directory/ -t/ --top-level-directory/ -p~ --pattern~";

const JEST: &str = "-t= --testNamePattern= --testPathPattern= --testPathPatterns= --testPathIgnorePatterns=
    --verbose? --silent? --ci -i --runInBand -w= --maxWorkers= -b --bail? --coverage? --no-coverage --no-cache
    --watch:false --watchAll:false --no-watch --no-watchman --listTests --passWithNoTests --detectOpenHandles
    --forceExit --testTimeout= -o --onlyChanged --findRelatedTests --runTestsByPath --selectProjects= --colors
    --no-colors --no-color --json";
const VITEST: &str =
    "-t= --testNamePattern= --run --watch:false --no-watch --silent? --coverage? --no-coverage
    --bail= --project= --passWithNoTests --testTimeout= --no-color --no-file-parallelism --changed?
    --reporter:default,verbose,basic,dot,tap,json";
const MOCHA: &str =
    "-g= --grep= -f= --fgrep= -i --invert -b --bail -t= --timeout= --exit --recursive --no-colors
    -R:spec,dot,tap,min,list,json --reporter:spec,dot,tap,min,list,json";
const NODE_TEST: &str = "--test-name-pattern= --test-skip-pattern= --test-only --test-concurrency= --test-timeout=
    --test-force-exit --test-reporter:spec,tap,dot,junit --experimental-test-coverage --experimental-strip-types
    --no-warnings";
const ESLINT: &str =
    "--quiet --max-warnings= --ext= --no-color --no-warn-ignored -f:stylish,json --format:stylish,json";
const TSC: &str = "-p/ --project/ --pretty? --skipLibCheck --strict";
const NPM: &str =
    "-s --silent --if-present -w% --workspace% --workspaces --ws -r --recursive --filter% --prefix/ -C/
    --dir/ --cwd/";
/// The flags to which each package manager gives the next word. After any other, it may be the script.
pub const MANAGERS_VALUES: [(&str, &str); 4] = [
    ("npm", "-w --workspace --prefix -C"),
    ("pnpm", "--filter --dir --prefix -C"),
    ("yarn", "--cwd"),
    ("bun", "--filter --cwd"),
];

const GO: &str = "-v -x -a -race -tags= -p= -trimpath -mod:readonly,vendor -C/";
const GO_TEST: &str =
    "-run= -skip= -count= -short -failfast -timeout= -parallel= -cpu= -json -list= -shuffle= -cover
    -covermode= -coverpkg= -bench= -benchtime= -benchmem -vet= -fullpath";

const MAVEN: &str =
    "-q --quiet -B --batch-mode -o --offline -e -ntp --no-transfer-progress -pl= --projects= -am
    --also-make -fae --fail-at-end -T= -f/ -Dtest? -Dit.test? -Dgroups? -DexcludedGroups? -DfailIfNoTests?
    -Dsurefire.failIfNoSpecifiedTests? -DtrimStackTrace? -DskipTests?";
const GRADLE: &str =
    "-q --quiet -i --info -s --stacktrace --offline --no-daemon --console= --continue --parallel
    --rerun --rerun-tasks --fail-fast --tests= -x= -p/";

const MAKE: &str = "-s --silent -k --keep-going -j? --jobs? -B --always-make --no-print-directory -C/";
const QUIET: &str = "-q --quiet -s --silent -v --verbose";

macro_rules! runners {
    ($($class:literal $tool:literal $command:literal [$($flags:expr),*] $operands:expr;)*) => {
        pub const RUNNERS: &[Runner] = &[
            $(Runner { class: $class, tool: $tool, command: $command, flags: &[$($flags),*], operands: $operands },)*
        ];
    };
}

runners! {
    "test" "cargo" "cargo test|t" [CARGO, LIBTEST] Paths;
    "test" "cargo" "cargo nextest run|list" [CARGO, LIBTEST, NEXTEST] Paths;
    "lint" "cargo" "cargo clippy" [CARGO, "--no-deps -D= -W= -A= --deny= --warn= --allow="] Paths;
    "lint" "cargo" "cargo check|c" [CARGO] Paths;
    "lint" "cargo" "cargo fmt" ["--check! --all -p= --package= -q --manifest-path/"] Paths;
    "build" "cargo" "cargo build|b|check|c" [CARGO] Paths;
    "build" "cargo" "cargo doc" [CARGO, "--no-deps --document-private-items"] Paths;

    "test" "pytest" "pytest|py.test" [PYTEST] Tests;
    "test" "unittest" "unittest discover" [UNITTEST] ExistingTests;
    "test" "unittest" "unittest" [UNITTEST] Modules;
    "test" "django" "manage.py test" ["-v= --verbosity= -k= --failfast --keepdb --noinput --parallel? --tag="] Modules;
    "test" "tox" "tox" ["-q -v"] ExistingTests;
    "lint" "ruff" "ruff check" ["-q --quiet --no-fix --diff --statistics --select= --ignore= --output-format="] Paths;
    "lint" "ruff" "ruff format" ["--check! --diff -q --quiet"] Paths;
    "lint" "black" "black" ["--check! --diff -q --quiet"] Paths;
    "lint" "flake8" "flake8" ["-q --count --statistics --select= --ignore= --max-line-length="] Paths;
    "lint" "pylint" "pylint" ["-E --errors-only -d= --disable= -e= --enable="] Paths;
    "lint" "mypy" "mypy" ["--strict --pretty --ignore-missing-imports --no-error-summary -p= -m="] Paths;
    "lint" "pyright" "pyright" ["--outputjson --warnings -p/"] Paths;
    "build" "python-build" "uv|poetry|pdm|hatch build" ["--wheel --sdist -q"] Paths;

    "test" "npm" "npm|pnpm|yarn|bun run|run-script" [NPM, JEST, VITEST, MOCHA, NODE_TEST] Script;
    "test" "npm" "npm|pnpm|yarn" [NPM, JEST, VITEST, MOCHA, NODE_TEST] Script;
    "lint" "npm" "npm|pnpm|yarn|bun run|run-script" [NPM, ESLINT] Script;
    "lint" "npm" "pnpm|yarn" [NPM, ESLINT] Script;
    "build" "npm" "npm|pnpm|yarn|bun run|run-script" [NPM] Script;
    "build" "npm" "pnpm|yarn" [NPM] Script;
    "test" "jest" "jest" [JEST] Paths;
    "test" "vitest" "vitest run" [VITEST] Paths;
    "test" "vitest" "vitest" [VITEST] Tests;
    "test" "mocha" "mocha" [MOCHA] Tests;
    "test" "node" "node" ["--test!", NODE_TEST] Tests;
    "test" "bun" "bun test" ["-t= --test-name-pattern= --bail? --timeout= --coverage"] Tests;
    "lint" "eslint" "eslint" [ESLINT] Paths;
    "lint" "prettier" "prettier" ["--check!"] Paths;
    "lint" "typescript" "tsc" ["--noEmit!", TSC] Paths;
    "build" "typescript" "tsc" ["-b --build --noEmit", TSC] Paths;

    "test" "go" "go test" [GO, GO_TEST] Paths;
    "lint" "go" "go vet" [GO] Paths;
    "lint" "go" "golangci-lint run" ["-v --timeout= --new --new-from-rev="] Paths;
    "lint" "go" "staticcheck" ["-checks= -tags="] Paths;
    "build" "go" "go build" [GO, "-o:/dev/null"] Paths;

    "test" "maven" "mvn|./mvnw" [MAVEN] Goals("test verify surefire:test");
    "lint" "maven" "mvn|./mvnw" [MAVEN] Goals("checkstyle:check spotless:check spotbugs:check pmd:check");
    "build" "maven" "mvn|./mvnw" [MAVEN] Goals("compile test-compile package verify");
    "test" "gradle" "gradle|./gradlew" [GRADLE] Goals("test check integrationTest testDebugUnitTest");
    "lint" "gradle" "gradle|./gradlew" [GRADLE] Goals("check lint checkstyleMain spotlessCheck ktlintCheck detekt");
    "build" "gradle" "gradle|./gradlew" [GRADLE] Goals("build assemble classes testClasses compileJava compileKotlin jar");

    "test" "make" "make" [MAKE] Tasks;
    "lint" "make" "make" [MAKE] Tasks;
    "build" "make" "make" [MAKE] Tasks;
    "test" "just" "just" ["-q --quiet -v --verbose"] Script;
    "lint" "just" "just" ["-q --quiet -v --verbose"] Script;
    "build" "just" "just" ["-q --quiet -v --verbose"] Script;
    "test" "task" "task" [QUIET, "-f --force -d/ --dir/"] Script;
    "lint" "task" "task" [QUIET, "-f --force -d/ --dir/"] Script;
    "build" "task" "task" [QUIET, "-f --force -d/ --dir/"] Script;
    "test" "mise" "mise run|r" ["-q --quiet -f --force"] Script;
    "lint" "mise" "mise run|r" ["-q --quiet -f --force"] Script;
    "build" "mise" "mise run|r" ["-q --quiet -f --force"] Script;
}

const PYTHON_TOOLS: &str = "pytest unittest django tox ruff black flake8 pylint mypy pyright python-build";
const NODE_TOOLS: &str = "npm jest vitest mocha node bun eslint prettier typescript pyright";

/// What only finds a tool and starts it, the flags that may follow, and its tools unless it takes any.
/// `npx pytest` would fetch a stranger's package, and `python -m make` would run `make.py`.
pub const LAUNCHERS: &[(&str, &str, Option<&str>)] = &[
    (
        "uv|poetry|pipenv|pdm|hatch run",
        "-q --quiet --frozen --locked --offline --no-sync --dev --all-extras --",
        None,
    ),
    ("python", "-B -u", Some(PYTHON_TOOLS)),
    ("-m", "", Some(PYTHON_TOOLS)),
    ("npx|bunx", "--no --no-install --offline --", Some(NODE_TOOLS)),
    ("npm|pnpm|yarn exec", "--", Some(NODE_TOOLS)),
    ("pnpm|yarn", "", Some(NODE_TOOLS)),
    ("mise exec|x --", "", None),
];

/// The folders inside a project that its own copy of a tool is started from.
pub const TOOL_FOLDERS: [&str; 4] = ["node_modules/.bin/", ".venv/bin/", "venv/bin/", "env/bin/"];

/// The usual names of a class's tasks, the best first.
pub fn task_names(class: &str) -> &'static [&'static str] {
    match class {
        "test" => &["test", "tests"],
        "lint" => &["lint", "typecheck", "type-check", "check", "clippy", "vet", "fmt-check", "format:check"],
        _ => &["build", "compile", "all"],
    }
}

/// `test`, `test:unit` and `test-api` belong to `@test`, and `test:update` does not.
pub fn is_task_of(class: &str, task: &str) -> bool {
    const ACTS: &str = "fix update write deploy publish release push install clean reset seed record watch upload \
        bless accept approve regen generate setup teardown";
    let variant = |name: &&str| {
        task.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '-', '_']))
    };
    let is_plain = task.chars().all(|c| c.is_ascii_alphanumeric() || ":-_".contains(c));
    let words = task.to_lowercase().replace("fixture", "").replace("acceptance", "");
    is_plain && task_names(class).iter().any(variant) && !ACTS.split(' ').any(|act| words.contains(act))
}
