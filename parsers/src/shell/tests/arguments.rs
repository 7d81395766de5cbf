//! The words that the analysis computes, beside those that a real shell gives to a stub program.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{Project, check};
use crate::Word;

const IN_ALL_SHELLS: &str = r##"
    stub a 'b c' "d e" f\ g '' "" a"b"'c' \a "\a" "\\" "\"" '\' é "世界"
    stub a\⏎b "c\⏎d" 'e\⏎f' \# a#b # c
    stub $'a\tb\n' $'\x41\101\u00e9' $'it\'s' $'\\'
    stub {a,b}{1,2} x{,y} {a,{b,c}}d '{a,b}' {a\,b} {a} {} a{b,"c d"}
    stub {1..3} {3..1} {08..10} {a..c} {1..7..3}
    stub ~ ~/a '~' \~ a~ "~/a"
    stub "$" a$ "a$ b" $HOME "${HOME}/a" "$PWD" "$(pwd)"
    x=a; stub $x "$x" ${x}b "$x"b '$x' \$x ${x}{b,c}
    x=; stub $x "$x" a$x "${x:-b c}" "${x-b}" ${x:+b} "${x:+b}"
    x=src/a.tar.gz; stub ${x%.*} ${x%%.*} ${x#*/} ${x##*.} "${x%.gz}" ${x/a/b} ${x//a/b} "${x//\//_}" ${x#none}
    x=abcdef; stub ${x:0:2}/${x:2} "${x:9}"
    x=a; x+=b; y=$x$x; stub $x $y
    x=~/a:~/b; stub $x
    a=(b 'c d'); a+=(e); stub "${a[@]}" "${a[*]}" "x${a[@]}y"
    a=(); stub x "${a[@]}" y
    set -- a 'b c' d; shift; stub "$@" "$1" "${2}" "$3" "$*"
    f() { stub "$@"; }; f a 'b c'
    for x in a 'b c'; do stub "$x"; done
    stub "$(echo a b)" $(echo a  b) `echo c` "$(echo "d  e"; echo)" "$(printf '%s-%s\n' a b c)"
    stub "$(cat <<'E'⏎it's $a (b⏎E⏎)"
    x=a; stub "$(cat <<-E⏎	$x \$x "b" \⏎c⏎	E⏎)"
    stub a 2>/dev/null b 3</dev/null c
    eval stub "'a b'" c
    cd src; stub "$PWD" "$OLDPWD"; cd ..; stub "$PWD"
"##;

const IN_BASH: &str = r##"
    x=' a  b '; stub $x c${x}d "$x" ${x}e
    x=; stub ${x:-a b} ${x:-"a b"} ${x:=c d} "$x"
    a=(b 'c d'); stub ${a[@]} ${a[*]}
    IFS=$'\n'; x=$'a b\nc'; stub $x
    stub${IFS}a${IFS}b
    stub {{.a}},{{.b}} @{1}..@{2}
    IFS=: read -r x y z <<<'a b:c' && stub "$x" "$y" "$z"
    stub a=~/b --c=~/d ~+ {,} a[ ] [ === -*
    stub missing/a?b=c .[0]
"##;

fn compare(shell: &str, table: &str) {
    check(table, |project: &Project, line| {
        let stub = format!("{}/stub", project.scratch);
        if !fs::exists(&stub).unwrap() {
            project.run(
                "sh",
                r#"printf '%s\n' '#!/bin/sh' 'for a; do printf "<%s>" "$a"; done; echo' >/scratch/stub"#,
            );
            fs::set_permissions(&stub, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let real = project.run(shell, &format!("PATH=/scratch:$PATH; {line}"));
        let shown = |word: &Word| word.text().map_or_else(|| format!("{word:?}"), |text| format!("<{text}>"));
        let commands = project.analyze(line).commands;
        let stubs =
            commands.iter().filter(|command| command.words.first().and_then(Word::text) == Some("stub"));
        let ours: String =
            stubs.map(|stub| stub.words[1..].iter().map(shown).collect::<String>() + "\n").collect();
        if ours == real && !real.is_empty() {
            Ok(())
        } else {
            Err(format!("ours {ours:?}\n    real {real:?}"))
        }
    });
}

#[test]
fn words_agree_with_bash() {
    compare("bash", IN_ALL_SHELLS);
    compare("bash", IN_BASH);
}

#[test]
#[ignore = "needs zsh"]
fn words_agree_with_zsh() {
    compare("zsh", IN_ALL_SHELLS);
}
