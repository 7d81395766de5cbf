//! The same input goes through bash and `phasewall-sh`, and the output and the ending must be the same.

use std::os::unix::process::{CommandExt, ExitStatusExt};

use super::world_in;
use crate::world::{Ran, World};

const SCRIPTS: &[&str] = &[
    "",
    "echo hello; echo oops >&2; exit 7",
    "false\necho $?\n\n# a comment\n(exit 3)\n\n",
    "no-such-program\necho $? $LINENO\n\nno-such-program\n",
    "x=1\nexport Y=2\ncd src\necho \"$x $Y ${PWD##*/}\"\ncd ..\nls\n",
    "greet() {\n  echo \"hi $1\"\n  return 4\n}\ngreet you\necho $? $LINENO\n",
    "for n in 1 2\ndo\n  if [ $n = 2 ]\n  then echo two\n  fi\ndone\n",
    "case a in\n  a) echo one ;;\n  *) echo other ;;\nesac\n",
    "name=x\ncat <<END\n$name\n\n}\nEND\ncat <<-'A' | sort\n\tb $name\n\ta\n\tA\necho $LINENO\n",
    "cat <<A; cat <<B\n1\nA\n2\nB\necho \"$(cat <<C\n3\nC\n)\"\n",
    "echo one \\\n  two |\n  tr a-z A-Z &&\n  echo 'three\nfour' # five \\\necho six\n",
    "true | false | true\necho ${PIPESTATUS[@]}\necho a b\necho $_\n",
    "set -e\nfalse && true\n! true\necho alive\nfalse\necho dead\n",
    "set -o pipefail\nfalse | true\necho $?\n",
    "trap 'echo bye $?' EXIT\ntrap 'echo failed' ERR\nfalse\n(exit 5)\n",
    "list=(a 'b c')\ndeclare -A map=([k]=v)\ndeclare -i n=4\nn+=1\necho \"${list[1]} ${map[k]} $n\"\n",
    "echo $((1 / 0))\necho $?\n",
    "sleep 0.01 &\nwait $!\necho $?\nwait\n",
    "shopt -s expand_aliases\nalias hi='echo hello'\nhi there\n",
    "shopt -s extglob\necho !(src)\n",
    "IFS=:\nset -- a b\necho \"$*\"\nshift\necho $# $1\n",
    "exec 3>&1\necho three >&3\nexec 2>&1\necho merged >&2\n",
    "printf '%s\\n' 'é ü 漢' $'\\t'\numask 077\numask\n",
    "exec echo replaced\necho never\n",
    "[[ a &&\n b ]]\n(( 1 +\n 2 ))\nlist=(1\n 2)\nfunction g\n{ echo ${list[1]}; }\ng\n",
    "set -a\nx=1\nenv | grep -v ^_= | sort\n",
    "set -o posix\necho one\necho two\n",
    "break 2>/dev/null\necho after\n",
    "echo unfinished line",
    "kill -TERM $$\necho never\n",
    "yes | head -n 1\necho ${PIPESTATUS[0]}\n",
];

#[track_caller]
fn compare(world: &World, arguments: &[&str], stdin: &str) {
    let [bash, wrapper] = ["bash", "phasewall-sh"].map(|shell| {
        let Ran { code, stdout, stderr } = Ran::of(world.command(shell).args(arguments), stdin);
        (code, stdout, stderr)
    });
    assert_eq!(wrapper, bash, "{arguments:?} with {stdin:?}");
}

#[test]
fn lines() {
    let world = world_in("implementing");
    SCRIPTS.iter().for_each(|script| compare(&world, &["-c", script], ""));
}

#[test]
fn script_files() {
    let world = world_in("implementing");
    for script in SCRIPTS {
        world.write("script.sh", script);
        compare(&world, &["script.sh", "one", "two words"], "");
    }
    world.write("lib/part.sh", "echo \"${BASH_SOURCE[0]}\"\n");
    world.write("lib/main.sh", "#!/bin/bash\necho \"$0\" \"$@\"\n. \"${BASH_SOURCE[0]%/*}/part.sh\"\ncat\n");
    compare(&world, &["-e", "--", "lib/main.sh", "-x"], "input\n");
    world.write("long.sh", &format!("cat <<END | wc -c\n{}END\necho $# $1\n", "0123456789\n".repeat(30_000)));
    compare(&world, &["long.sh", "one"], "");
    compare(&world, &["missing.sh"], "");
}

#[test]
fn scripts_on_stdin() {
    let world = world_in("implementing");
    SCRIPTS.iter().for_each(|script| compare(&world, &[], script));
    compare(&world, &["-s", "one", "two"], "echo $0 $# $2\n");
    compare(&world, &["-e"], "false\necho never\n");
    compare(&world, &["-v"], "echo shown\n");
    compare(&world, &[], "read -r line\nthis is data; not a command\necho \"$line\"\ncat\nthe rest\n");
    compare(&world, &[], &format!("wc -l <<END\n{}END\necho after\n", "a line\n".repeat(5_000)));
}

#[test]
fn options() {
    let world = world_in("implementing");
    world.write(world.home.join(".bash_profile"), "FROM=profile\n");
    let rc = world.write(world.home.join("rc"), "FROM=rc\n");
    let probe = "echo $0 $- $# $FROM $SHLVL; shopt login_shell extglob; env | grep -v ^_= | sort";
    for options in
        [&["-c"][..], &["-lc"], &["-c", "-l"], &["--login", "-c"], &["-ec", "--"], &["--posix", "-c"]]
    {
        compare(&world, &[options, &[probe]].concat(), "");
    }
    compare(&world, &["-eo", "pipefail", "-O", "extglob", "-c", probe, "name", "a", "b"], "");
    compare(&world, &["-xc", "echo traced"], "");
    compare(&world, &["-c", "cat"], "from stdin\n");
    for arguments in [&["--version"][..], &["-c"], &["-Z"], &["--no-such-option"], &["-n"]] {
        compare(&world, arguments, "if\n");
    }
    let interactive = ["--rcfile", rc.to_str().unwrap(), "-i", "-c", "echo $FROM; exit 3"];
    assert_eq!(super::wrapper(&world, &interactive, "").exits(3).stdout, "rc\n");
}

#[test]
fn the_name_makes_a_login_or_a_posix_shell() {
    let world = world_in("planning");
    for name in ["sh", "-bash"] {
        let [bash, wrapper] = ["bash", "phasewall-sh"].map(|shell| {
            Ran::of(world.command(shell).arg0(name).args(["-c", "echo $0 $SHELLOPTS; shopt login_shell"]), "")
                .stdout
        });
        assert_eq!(wrapper, bash);
    }
}

#[test]
fn the_shell_is_the_process_that_was_started_and_dies_by_its_signal() {
    let world = world_in("implementing");
    let mut command = world.command("phasewall-sh");
    let child =
        command.args(["-c", "echo $$; kill -HUP $$"]).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let pid = child.id();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.stdout, output.status.signal()), (format!("{pid}\n").into_bytes(), Some(1)));
}
