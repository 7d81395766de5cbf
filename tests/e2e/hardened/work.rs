//! Real tools at their everyday work, which must go as it does unconfined.

use std::net::TcpStream;
use std::{env, fs};

use tempfile::TempDir;

use super::{harden, run};
use crate::world::{World, eventually};

/// Succeeds, and with nothing for phasewall to explain.
#[track_caller]
fn works(world: &World, line: &str) -> String {
    let ran = run(world, line).ok();
    assert!(!ran.stderr.contains("phasewall:") && !ran.stderr.contains("ermission denied"), "{ran:#?}");
    ran.stdout
}

/// Version managers keep their toolchains in the real home folder, which is only read.
fn with_toolchains(mut world: World) -> World {
    for (variable, folder) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
        let usual = || format!("{}/{folder}", env::var("HOME").unwrap());
        world.env.insert(variable.into(), env::var(variable).unwrap_or_else(|_| usual()));
    }
    world
}

#[test]
fn git_reads_while_testing_and_commits_while_editing() {
    let world = harden(World::new(), &["TEST"]);
    world.write("notes.txt", "changed\n");
    assert_eq!(works(&world, "git status --short && git diff --name-only"), " M notes.txt\nnotes.txt\n");
    world.phasewall(&["transition", "FAIL"]).ok();
    works(
        &world,
        "git switch -c fix && git mv src lib && git commit -am Fix && git switch main && git merge fix && git gc -q",
    );
    assert_eq!(world.sh("git fsck && git status --short && ls lib").ok().stdout, "main.rs\n");
}

#[test]
fn cargo_tests_from_nothing_while_testing_and_builds_while_editing() {
    let world = with_toolchains(World::new());
    world.write("Cargo.toml", "[package]\nname = \"demo\"\nedition = \"2021\"\n");
    let test = "#[test] fn is_held() { assert!(std::fs::write(\"notes.txt\", \"\").is_err()) }";
    world.write("src/main.rs", &format!("fn main() {{}}\n{test}\n"));
    let world = harden(world, &["TEST"]);
    run(&world, "cargo test").ok().says("1 passed").says("writing notes.txt was refused");
    world.write("src/main.rs", "fn main() {}\n#[test] fn passes() {}\n");
    works(&world, "cargo test");
    world.phasewall(&["transition", "FAIL"]).ok();
    world.write("src/main.rs", "fn main() { println!(\"built\") }\n");
    assert_eq!(works(&world, "cargo build && target/debug/demo && cargo clean"), "built\n");
}

#[test]
#[ignore = "needs pytest"]
fn pytest_runs_while_testing() {
    let world = with_toolchains(World::new());
    let tests = "
import multiprocessing, os, pty, socket, sqlite3, subprocess

def test_temp(tmp_path):
    sqlite3.connect(tmp_path / 'db').execute('pragma journal_mode=wal').execute('create table t (a)')

def test_processes():
    with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
        assert manager.list(pool.map(abs, [-1]))[0] == 1

def test_terminal():
    master, terminal = pty.openpty()
    subprocess.run(['echo', 'x'], stdout=terminal, check=True)
    assert os.read(master, 1) == b'x'

def test_server():
    with socket.create_server(('127.0.0.1', 0)) as server:
        socket.create_connection(server.getsockname()).close()
";
    world.write("tests/test_app.py", tests);
    let world = harden(world, &["TEST"]);
    let output = works(&world, "pytest");
    assert!(output.contains("4 passed") && !output.contains("warning"), "{output}");
}

#[test]
#[ignore = "needs npm"]
fn npm_installs_while_editing_and_tests_while_testing() {
    let world = World::new();
    world.write("../tool/package.json", r#"{"name":"tool","version":"1.0.0","bin":"cli.js"}"#);
    world.write("../tool/cli.js", "#!/usr/bin/env node\nconsole.log('tool ran')\n");
    world.sh("cd ../tool && npm pack --offline --pack-destination ../project").ok();
    world.write("package.json", r#"{"name":"demo","scripts":{"test":"tool && node --test"}}"#);
    world.write("app.test.js", "require('node:test')('passes', () => {})\n");
    fs::remove_dir_all(world.home.join(".npm")).unwrap();
    world.write(world.home.join(".npmrc"), "offline=true\nupdate-notifier=false\naudit=false\n");
    let world = harden(world, &["READY"]);
    works(&world, "npm install ./tool-1.0.0.tgz && npm ci");
    world.phasewall(&["transition", "DONE"]).ok();
    let output = works(&world, "npm test");
    assert!(output.contains("tool ran") && output.contains("pass 1"), "{output}");
}

#[test]
fn a_dev_server_serves_until_a_later_command_stops_it() {
    let world = harden(World::new(), &["READY"]);
    let temp = TempDir::with_prefix_in("pw-", "/tmp").unwrap();
    // Bound but not listening, which keeps the port from other tests and not from the server.
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.set_reuseaddr(true).and_then(|()| reserved.bind(([127, 0, 0, 1], 0).into())).unwrap();
    let address = reserved.local_addr().unwrap();
    let (port, temp) = (address.port(), temp.path().display());
    let serve = format!(
        "git daemon --reuseaddr --listen=127.0.0.1 --port={port} --export-all --base-path=$HOME --pid-file={temp}/pid"
    );
    works(&world, &format!("nohup {serve} >{temp}/log 2>&1 &"));
    eventually("it listens", || TcpStream::connect(address).is_ok());
    assert!(works(&world, &format!("git ls-remote git://{address}/project")).contains("refs/heads/main"));
    works(&world, &format!("kill $(cat {temp}/pid)"));
    eventually("it has stopped", || TcpStream::connect(address).is_err());
}
