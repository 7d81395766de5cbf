//! Nothing reaches bash unjudged, however it comes in.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use super::{assert_unchanged, force, world_in, wrapper};
use crate::world::{Ran, World};

/// A shell on a pipe that stays open.
struct Piped {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Piped {
    fn open(world: &World) -> Self {
        let mut child =
            world.command("phasewall-sh").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut shell = Self { output: BufReader::new(child.stdout.take().unwrap()), child };
        shell.run("exec 2>&1");
        shell
    }

    /// The output and the status.
    #[track_caller]
    fn run(&mut self, lines: &str) -> (String, u8) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{lines}\necho \"<status $?\"").unwrap();
        let mut output = String::new();
        loop {
            assert_ne!(self.output.read_line(&mut output).unwrap(), 0, "the shell ended: {output}");
            if let Some((printed, status)) = output.split_once("<status ") {
                return (printed.into(), status.trim().parse().unwrap());
            }
        }
    }

    #[track_caller]
    fn passes(&mut self, lines: &str) -> String {
        let (output, status) = self.run(lines);
        assert_eq!(status, 0, "{lines}");
        output
    }

    #[track_caller]
    fn is_denied(&mut self, lines: &str) {
        assert_eq!(self.run(lines).1, 126, "{lines}");
    }
}

impl Drop for Piped {
    fn drop(&mut self) {
        self.child.wait().unwrap();
    }
}

#[test]
fn a_denial_has_exit_126_and_says_the_way_on() {
    let world = world_in("planning");
    let script = world.write(world.home.join("script.sh"), "echo first\ntouch made\n");
    let script = script.to_str().unwrap();
    let line = "echo first; touch made";
    for arguments in
        [&["-c", line][..], &["-lc", line], &["-i", "-c", line], &["-norc", script], &[script], &["-s"]]
    {
        let ran = wrapper(&world, arguments, line).exits(126);
        assert!(
            ran.stderr.contains("Blocked in 'planning'") && ran.stderr.contains("phasewall transition READY")
        );
        assert_eq!(ran.stdout, "");
    }
    assert_unchanged(&world);
}

#[test]
fn a_shell_only_agent_edits_with_the_shell_and_is_never_asked() {
    let world = world_in("implementing");
    wrapper(&world, &["-c", "echo beta >\"$1\"", "name", "notes.txt"], "").ok();
    assert_eq!(world.sh("cat notes.txt").stdout, "beta\n");
    world.write(".env", "KEY=1\n");
    wrapper(&world, &["-c", "cat .env"], "").exits(126);
}

#[test]
fn a_script_is_read_once() {
    let world = world_in("implementing");
    world.write("grow.sh", "echo 'echo unjudged' >>grow.sh\necho judged\n");
    assert_eq!(wrapper(&world, &["grow.sh"], "").ok().stdout, "judged\n");
}

#[test]
fn it_fails_closed() {
    let mut world = world_in("implementing");
    let not_text = world.project.join("latin1.sh");
    std::fs::write(&not_text, b"echo \xe9\n").unwrap();
    wrapper(&world, &["latin1.sh"], "").exits(126).says("UTF-8");
    let long = format!("echo {}\necho $?\n", "a".repeat(1 << 20));
    assert_eq!(wrapper(&world, &[], &long).says("1 MiB").stdout, "126\n");

    world.phasewall(&["daemon", "stop"]).ok();
    let file = world.write(world.home.join("not-a-folder"), "");
    world.env.insert("XDG_STATE_HOME".into(), file.display().to_string());
    for arguments in [&["-c", "echo ran"][..], &[]] {
        assert_eq!(wrapper(&world, arguments, "echo ran\n").exits(126).says("phasewall doctor").stdout, "");
    }
}

#[test]
fn commands_on_an_open_pipe_are_judged_as_they_come() {
    let world = world_in("planning");
    let mut shell = Piped::open(&world);
    assert!(!shell.run("if false\nthen\n  echo ${ unreadable; }\n  echo $((6 * 7))s\nfi").0.contains("42s"));
    shell.is_denied("touch made");
    shell.is_denied("cat >made <<END\necho the body is no command\nEND");
    shell.is_denied("if true\nthen\n  touch made\nfi");
    shell.is_denied("tou\\\nch made");
    assert_unchanged(&world);
    shell.passes("phasewall transition READY");
    shell.passes("touch made");
    assert!(world.project.join("made").exists());
}

#[test]
fn a_command_is_judged_in_the_state_that_earlier_ones_left() {
    let world = world_in("implementing");
    let scratch = tempfile::tempdir_in("/tmp").unwrap();
    let mut shell = Piped::open(&world);
    shell.passes(&format!("scratch={}; here=$PWD; file=notes.txt", scratch.path().display()));
    shell.passes("ls() { touch \"$here/made\"; }");
    shell.passes("shopt -s expand_aliases; alias pwd='touch made;'");
    shell.passes("hash -p /bin/touch cat");
    force(&world, "testing");

    shell.is_denied("ls");
    shell.is_denied("l''s");
    shell.is_denied("pwd");
    shell.is_denied("touch $file");
    assert_eq!(shell.passes("cat $file"), "alpha\n");
    shell.passes("cd $scratch");
    shell.passes("touch $file");
    shell.is_denied("touch $here/made");
    shell.passes("cd -");
    shell.is_denied("touch made");
    shell.passes("export GIT_EXTERNAL_DIFF=touch");
    shell.is_denied("git diff");
    assert_unchanged(&world);
}

#[test]
fn what_acts_by_itself_is_undone_when_the_phase_no_longer_allows_it() {
    let world = world_in("implementing");
    let mut shell = Piped::open(&world);
    shell.passes("trap 'touch made' EXIT");
    shell.passes("exec 3>>notes.txt");
    force(&world, "planning");
    shell.passes("echo more >&3");
    drop(shell);
    assert!(!world.project.join("made").exists());
    if cfg!(target_os = "linux") {
        assert_unchanged(&world);
    }
}

#[test]
fn no_line_frees_the_shell() {
    let world = world_in("implementing");
    let mut shell = Piped::open(&world);
    for line in [
        "builtin() { :; }",
        "__pw_next() { :; }",
        "declare -i __pw_\"last\"",
        "trap 'echo x' DEBUG",
        "bash",
        "exec sh -i",
        ". /dev/stdin",
    ] {
        shell.is_denied(line);
    }
    shell.passes("eval() { :; }; exec() { :; }; printf() { :; }; read() { :; }; set() { :; }");
    shell.passes(
        "here=$PWD; export HOME=/tmp XDG_STATE_HOME=/tmp XDG_RUNTIME_DIR=/tmp PHASEWALL_RUN=999; cd /",
    );
    force(&world, "planning");
    shell.is_denied("touch $here/made");
    shell.is_denied(&format!("echo >{}/outside", world.outside().display()));
    assert_unchanged(&world);
}

#[test]
fn the_phases_environment_comes_and_goes() {
    let mut world = World::new();
    world.start(
        "id: w\ninitial: a\nstates:\n  a: {blocked_env: [TOKEN], env_overrides: {MODE: test}, on: {GO: b}}\n  \
         b: {on: {GO: c}}\n  c: {type: final}\n",
        &[],
    );
    world.env.insert("TOKEN".into(), "secret".into());
    let show = world.write(world.home.join("show.sh"), "echo \"${TOKEN-unset} ${MODE-unset}\"\n");
    let show = format!("bash {}", show.display());
    assert_eq!(Ran::of(world.command("phasewall-sh").args(["-c", &show]), "").stdout, "unset test\n");
    let mut shell = Piped::open(&world);
    assert_eq!(shell.passes(&show), "unset test\n");
    assert_eq!(shell.passes(&show), "unset test\n");
    shell.is_denied("echo $__pw_kept_TOKEN");
    force(&world, "b");
    assert_eq!(shell.passes(&show), "secret unset\n");
}
