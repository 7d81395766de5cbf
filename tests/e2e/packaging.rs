//! The systemd units, the packages, man pages and completions.

#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;

use crate::world::{Ran, World, binaries, eventually};

const PACKAGING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging");

/// Puts a `systemctl` on the path that manages `home`, and only records what it is told.
fn stand_in_for_systemctl(world: &mut World, home: &Path) {
    let script = format!(
        "echo \"$*\" >>{}/systemctl.log\ntest \"$2\" != show-environment || echo HOME={}",
        world.outside().display(),
        home.display()
    );
    world.stand_in("systemctl", &script);
}

fn orders(world: &World) -> String {
    let log = fs::read_to_string(world.outside().join("systemctl.log")).unwrap();
    log.lines()
        .filter(|line| !line.contains("show-environment") && !line.contains(" is-"))
        .collect::<Vec<_>>()
        .join("; ")
}

#[test]
fn install_enables_the_service_and_the_last_uninstall_removes_it() {
    let mut world = World::new();
    let (home, units) = (world.home.clone(), world.home.join(".config/systemd/user"));
    stand_in_for_systemctl(&mut world, &home);
    world.phasewall(&["install", "claude", "--dry-run"]).ok().says("Would enable");
    world.phasewall(&["install", "claude", "--project"]).ok();
    assert!(!units.exists());

    world.phasewall(&["install", "claude"]).ok().says("Enabled the systemd user unit");
    world.phasewall(&["install", "codex"]).ok();
    assert_eq!(orders(&world), "--user daemon-reload; --user enable --now phasewall.socket");
    let service = fs::read_to_string(units.join("phasewall.service")).unwrap();
    assert!(service.contains(&format!("ExecStart=\"{}/phasewalld\"", binaries().display())), "{service}");

    world.phasewall(&["uninstall", "claude", "--project"]).ok();
    world.phasewall(&["uninstall", "claude"]).ok();
    assert!(units.join("phasewall.socket").exists());
    world.phasewall(&["uninstall", "codex"]).ok().says("Removed the systemd user unit");
    assert!(orders(&world).ends_with("--user stop phasewall.socket phasewall.service; --user daemon-reload"));
    assert!(!home.join(".config/systemd").exists());
}

#[test]
fn a_manager_of_another_home_is_left_alone() {
    let mut world = World::new();
    stand_in_for_systemctl(&mut world, Path::new("/home/another"));
    world.phasewall(&["install", "claude"]).ok();
    world.phasewall(&["uninstall"]).ok();
    assert_eq!(orders(&world), "");
}

#[test]
#[ignore = "needs systemd"]
fn the_installed_units_pass_systemd_analyze() {
    let mut world = World::new();
    let home = world.home.clone();
    stand_in_for_systemctl(&mut world, &home);
    world.env.insert("XDG_STATE_HOME".into(), format!("{}/100% \"odd\" state", home.display()));
    world.phasewall(&["install", "claude"]).ok();
    let ran = world.sh("systemd-analyze --user verify --man=no ~/.config/systemd/user/phasewall.*").ok();
    assert!(!ran.stderr.contains("phasewall"), "{ran:#?}");
}

#[test]
#[ignore = "needs systemd"]
fn the_daemon_serves_on_a_socket_that_systemd_holds_and_says_that_it_is_ready() {
    let world = World::new();
    let runtime = Path::new(&world.env["XDG_RUNTIME_DIR"]);
    let unit = fs::read_to_string(format!("{PACKAGING}/systemd/phasewall.socket")).unwrap();
    let socket = runtime.join(unit.lines().find_map(|line| line.strip_prefix("ListenStream=%t/")).unwrap());
    let notices = std::os::unix::net::UnixDatagram::bind(runtime.join("notify")).unwrap();
    let mut manager = world.command("systemd-socket-activate");
    manager.arg("--listen").arg(&socket).args(["-E", "XDG_RUNTIME_DIR", "-E"]);
    manager.arg(format!("NOTIFY_SOCKET={}/notify", runtime.display())).arg(binaries().join("phasewalld"));
    let messages = runtime.join("messages");
    let mut manager = manager.stderr(fs::File::create(&messages).unwrap()).spawn().unwrap();
    eventually("systemd listens", || fs::read_to_string(&messages).unwrap().contains("Listening on"));

    world.phasewall(&["start", "bugfix", "--test", "true"]).ok();
    assert_eq!(world.judge_line("touch made"), "deny");
    assert_eq!(world.daemon_pid(), Some(rustix::process::Pid::from_child(&manager)));
    let mut notice = [0; 7];
    notices.set_nonblocking(true).unwrap();
    eventually("the daemon sends its notice", || notices.recv(&mut notice).is_ok());
    assert_eq!(&notice, b"READY=1");
    world.phasewall(&["daemon", "stop"]).ok();
    assert!(manager.wait().unwrap().success());
}

fn package(world: &World, kind: &str) -> String {
    let mut script = world.command(format!("{PACKAGING}/package.sh"));
    Ran::of(script.arg(kind).arg(binaries()).arg(world.outside()), "").ok().stdout.trim().to_owned()
}

/// Wires a host, and is denied and then allowed, with nothing but the programs below `prefix`.
fn do_the_main_job(world: &mut World, prefix: &Path) {
    world.env.insert("PATH".into(), format!("{}/bin:/usr/bin:/bin", prefix.display()));
    world.phasewall(&["install", "claude"]).ok();
    world.sh(&format!("grep -F {}/bin/phasewall-hook ~/.claude/settings.json", prefix.display())).ok();
    world.phasewall(&["start", "bugfix", "--test", "true"]).ok();
    assert_eq!(world.judge_write("notes.txt"), "deny");
    world.sh("phasewall exec -- sh -c 'bash -c \"touch made\"'").exits(126);
    world.phasewall(&["transition", "READY"]).ok();
    assert_eq!(world.judge_write("notes.txt"), "pass");
    assert!(prefix.join("share/man/man1/phasewall-start.1.gz").exists());
    assert!(prefix.join("share/phasewall/.claude-plugin/marketplace.json").exists());
}

#[test]
#[ignore = "needs dpkg-dev and systemd"]
fn the_deb_installs_does_the_main_job_and_leaves_nothing() {
    let mut world = World::new();
    let (deb, root) = (package(&world, "deb"), world.outside().join("root"));
    world.write(root.join("var/lib/dpkg/status"), "");
    // The throwaway root holds no other package, so none of the dependencies.
    let dpkg = format!(
        "PATH=$PATH:/usr/sbin:/sbin dpkg --root={} --log=/dev/null --force-not-root --force-depends",
        root.display()
    );
    world.sh(&format!("{dpkg} --install {deb}")).ok();
    do_the_main_job(&mut world, &root.join("usr"));
    let verify = format!(
        "cp {0}/usr/lib/systemd/user/* ~ && sed -i s,/usr/bin,{0}/usr/bin, ~/phasewall.service && \
         systemd-analyze --user verify --man=no ~/phasewall.*",
        root.display()
    );
    assert!(!world.sh(&verify).ok().stderr.contains("phasewall"));
    world.phasewall(&["daemon", "stop"]).ok();
    world.sh(&format!("{dpkg} --purge phasewall")).ok();
    assert!(!root.join("usr").exists());
}

#[test]
#[ignore = "needs tar and gzip, and packs debug binaries slowly"]
fn the_archive_does_the_main_job() {
    let mut world = World::new();
    let archive = package(&world, "archive");
    Ran::of(world.command("tar").args(["-xf", &archive, "-C"]).arg(world.outside()), "").ok();
    do_the_main_job(&mut world, Path::new(archive.strip_suffix(".tar.gz").unwrap()));
}

#[test]
fn bash_completes_commands_and_flags() {
    let world = World::bare();
    let complete = r#"source <(phasewall completions bash); COMP_WORDS=(phasewall exec --ha); COMP_CWORD=2
        _phasewall phasewall --ha exec; echo "${COMPREPLY[@]}""#;
    assert_eq!(world.sh(complete).ok().stdout, "--hardened\n");
}
