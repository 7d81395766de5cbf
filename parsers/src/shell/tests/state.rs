//! Following folders, variables and functions.

use super::{Found, Project, confirm_writes, expect};
use crate::{EffectKind, Within, Word};

/// Each seems to write to scratch, but writes to the project.
const ESCAPES: &str = r##"
    cd /scratch/missing; §
    (cd /scratch); §
    cd /scratch | true; §
    cd /scratch & wait; §
    x=$(cd /scratch); §
    false && cd /scratch; §
    true || cd /scratch && §
    ! cd /scratch/missing && §
    cd /scratch && cd - && §
    pushd /scratch; popd; §
    cd /scratch </scratch/missing; §
    { cd /scratch; } </scratch/missing; §
    cd /scratch/missing || (exit); §
    cd /scratch/missing || return; §
    cd /scratch/missing || break; §
    cd /scratch/missing || exit </scratch/missing; §
    touch /scratch/f; cd /scratch/f; §
    touch /scratch/f; mkdir -p /scratch/f/d; cd /scratch/f/d; §
    cp notes.txt /scratch/f; mkdir -p /scratch/f/d; cd /scratch/f/d; §
    f=$(mktemp /scratch/XXXXXX); cd $f; §
    mkdir /scratch/a/b; cd /scratch/a/b; §
    false && mkdir /scratch/d; cd /scratch/d; §
    mkdir /scratch/d; (rmdir /scratch/d); cd /scratch/d; §
    cd /scratch/missing/..; §
    CDPATH=$PWD; mkdir /scratch/src; cd /scratch; cd src && §
    OLDPWD=$PWD; cd /scratch; touch ~-/out.txt
    HOME=$PWD; cd /scratch; cd; §
    echo $((1 / 0)); cd /scratch⏎§
    echo a >/proc/self/cwd/out.txt
    cd /scratch; cd "$OLDPWD"; cd "$(find /scratch -name none)" && §
    f=$(cd /scratch; touch notes.txt; find . -name notes.txt); echo a >$f
    d=/scratch; d=.; touch $d/out.txt
    d=.; d=/scratch true; touch $d/out.txt
    d=.; (d=/scratch); touch $d/out.txt
    d=.; local d=/scratch; touch $d/out.txt
    d=.; f() { local d=/scratch; }; f; touch $d/out.txt
    d=/scratch; f() { false && local d; d=.; }; f; touch $d/out.txt
    d=.; f() { return; d=/scratch; }; f; touch $d/out.txt
    d=.; for i in 1; do continue; d=/scratch; done; touch $d/out.txt
    d=.; for i in 1; do for j in 1; do break 2; done; d=/scratch; done; touch $d/out.txt
    d=.; for d in; do :; done; while false; do d=/scratch; done; touch $d/out.txt
    d=/scratch; for d in .; do :; done; touch $d/out.txt
    d=/scratch; for i in 1 2; do touch $d/out.txt; d=.; done
    d=/scratch; e=$d; for ((i = 0; i < 3; i++)); do touch $d/out.txt; d=$e; e=.; done
    d=/scratch; case a in a) d=.;& b) touch $d/out.txt;; esac
    d=/scratch; read -r d <<<.; touch $d/out.txt
    d=/scratch; printf -v d .; touch $d/out.txt
    d=/scratch; eval d=.; touch $d/out.txt
    d=/scratch; d[0]=.; touch $d/out.txt
    d=/scratch; d+=/../home/project; touch $d/out.txt
    d=/scratch; declare -n r=d; r=.; touch $d/out.txt
    d=/scratch; export "d=."; touch $d/out.txt
    d=/scratch; unset d; touch ${d-.}/out.txt
    d=; : ${d:=.}; touch $d/out.txt
    d=/scratch; ((d = 1)); touch $d
    readonly d=.; export d=/scratch; touch $d/out.txt
    d=/scratch; trap 'touch $d/out.txt' EXIT; d=.
    d=/scratch; sh -c 'touch ${d:-.}/out.txt'
    export d=/scratch; env -u d sh -c 'touch ${d:-.}/out.txt'
    set -- /scratch .; shift; touch $1/out.txt
    f() { touch "$2"; }; f /scratch/a out.txt
    false && touch() { :; }; §
    touch() { :; }; unset -f touch; §
    touch() { :; }; command §
    d='/scratch/a out.txt'; touch $d
    touch $(echo /scratch/a; echo out.txt)
    touch $(echo /scratch/* out.txt)
    touch '/scratch/a out.txt'; for f in /scratch/*; do touch $f; done
    a=(src/* *.txt); echo a | tee "/scratch/${a[@]}"
    d=/scratch; for i in $(seq 2); do touch $d/out.txt; d=.; done
    touch /scratch/a$(seq 2)
    x=/scratch/a$(seq 2); touch $x
    unset RANDOM; RANDOM=..; touch /scratch/$RANDOM/home/out.txt
    echo $((1 / 0)); d=/scratch⏎touch ${d:-.}/out.txt
    d=$(false && echo /scratch/); touch ${d}out.txt
    d=$(exit; echo /scratch/); touch ${d}out.txt
    d=$(echo /scratch/ >/dev/null); touch ${d}out.txt
"##;

/// A name that looks like a flag is made, and a glob or a split then hands it to `sort`.
const PLANTED_FLAGS: &str = r##"
    p=$PWD; cd /scratch; ln -s "$p/notes.txt" n; touch ./-on; sort -r n *
    p=$PWD; cd /scratch; for i in 1 2; do sort -r "$p/notes.txt" * "$p/out.txt"; touch ./-o; done
    touch '/scratch/a' '/scratch/a -oout.txt'; for f in /scratch/*; do sort $f; done
"##;

#[test]
fn writes_that_leave_scratch_are_found() {
    expect(Found::Writes, ESCAPES);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc and bash 4")]
fn bash_does_leave_scratch_in_those_lines() {
    confirm_writes("bash", ESCAPES);
}

#[test]
fn globs_that_may_match_a_flag_are_unknown() {
    let project = Project::new();
    let has_unknown_word = |line| {
        let commands = project.analyze(line).commands;
        let mut sorts =
            commands.iter().filter(|command| command.words.first().and_then(Word::text) == Some("sort"));
        sorts.any(|sort| sort.words.iter().any(|word| matches!(word, Word::Unknown(_))))
    };
    super::rows(PLANTED_FLAGS).for_each(|line| assert!(has_unknown_word(line), "{line}"));
    assert!(!has_unknown_word("sort * -*"));
    std::fs::write(format!("{}/-oout.txt", project.folder), "").unwrap();
    assert!(["sort *", "sort *.txt", "sort -*", "sort [-]*"].into_iter().all(has_unknown_word));
    assert!(!["sort ./*", "sort *.rs", "sort n*"].into_iter().any(has_unknown_word));
}

#[test]
fn writes_that_stay_in_scratch_are_proven() {
    expect(
        Found::Reads,
        r##"
        cd /scratch; §
        cd /scratch/missing && §
        cd /scratch/missing || exit 1; §
        cd /scratch/missing 2>/dev/null || { echo no >&2; exit 1; }⏎§
        if cd /scratch/missing; then §; fi
        for d in a b; do cd /scratch/$d || continue; §; done
        mkdir -p /scratch/a/b && cd /scratch/a/b⏎§
        d=$(mktemp -d /scratch/XXXXXX); cd $d; §; touch "$d/a"; cd ..; rm -rf $d
        rm -rf /scratch/d; mkdir /scratch/d; cd /scratch/d; §
        pushd /scratch >/dev/null; §; popd >/dev/null; ls
        (cd /scratch && §); ls
        cd src; cd ../../../scratch; ls
        d=/scratch && e=$d/a; touch "$e" ${d}/b "${d%/}/${e##*/}.bak"
        d=/scratch/a; ls && d=/scratch/b; touch $d
        touch "${TMPDIR:-/scratch}/a" /scratch/{a,b}.$$ /scratch/f{1..100}
        for f in notes.txt src/main.rs; do sort "$f" >"/scratch/${f//\//_}"; done
        f() { local to=$1; shift; echo "$@" >"$to"; }; f /scratch/a b c
        export d=/scratch; sh -c 'touch $d/a'
        sh -c 'touch "$1"' sh /scratch/a
        d=$(cd /scratch && pwd); touch $d/a
        t=/scratch/t; trap 'rm -f "$t"' EXIT; ls >"$t"
        exec 3>/scratch/log && echo a >&3 && echo b >/dev/fd/3
        find /scratch -name '*.log' | while IFS= read -r f; do rm "$f"; done
        find . -name '*.rs' | while read f; do sed -n 1p "$f"; sed -n 1p $f; done
        for f in src/*.rs *.txt; do sed -n 1p "$f"; sed -n 1p "${f%.rs}.md"; done
        for f in $(find src -type f); do sed -n 1p "$f"; done
        mapfile -t files < <(find src -type f); sed -n 1p "${files[@]}"
        printf '%s\n' a b | while read -r f; do touch "/scratch/$f"; done
        for at in a.rs:10 b.rs:1; do IFS=: read -r f n <<<"$at"; sed -n "${n}p" "$f"; done
        s=; for f in $(ls); do s="$s $f"; done; echo $s
        while :; do cd ..; [ -d .git ] && break; done; pwd
        "##,
    );
}

#[test]
fn a_function_that_nothing_calls_is_still_read() {
    expect(Found::Writes, "ls() { §; }");
}

#[test]
fn recursion_is_unproven_and_a_fork_bomb_irreversible() {
    expect(Found::Unproven, "f() { ls; f; }; f");
    let analysis = Project::new().analyze("f() { f | f & }; f");
    assert!(analysis.effects().any(|effect| matches!(effect.kind, EffectKind::Irreversible(_))));
}

#[test]
fn only_inherited_variables_are_reported_as_read() {
    let analysis = Project::new().analyze(r#"a=1; ls && b=2; echo $a $b "${TOKEN:-x}" $? $PWD '$c'; set"#);
    let read = analysis.effects().filter_map(|effect| match &effect.kind {
        EffectKind::ReadsVariable(name) => Some(name.as_deref()),
        _ => None,
    });
    assert_eq!(read.collect::<Vec<_>>(), [Some("b"), Some("TOKEN"), None]);
}

#[test]
fn commands_keep_their_place_in_the_line() {
    let line = "ls; command /usr/bin/touch a >b; eval 'rm c'";
    let commands = Project::new().analyze(line).commands;
    let outline: Vec<_> = commands
        .iter()
        .map(|command| {
            (command.words[0].text().unwrap(), &line[command.span.start..command.span.end], command.within)
        })
        .collect();
    let within = |parent, first_word| Some(Within { parent, first_word });
    assert_eq!(
        outline,
        [
            ("ls", "ls", None),
            ("command", "command /usr/bin/touch a >b", None),
            ("touch", "/usr/bin/touch a", within(1, Some(1))),
            ("eval", "eval 'rm c'", None),
            ("rm", "eval 'rm c'", within(3, None)),
        ]
    );
}
