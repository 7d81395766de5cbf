//! Commands that hide in the syntax, and text that only looks like one.

use super::{Found, confirm_writes, expect};

/// tree-sitter-bash alone misreads or rejects most of these.
const HIDDEN_WRITES: &str = r##"
    ls | cat | cat⏎§ 2>&1
    ls | cat | cat && § || ls
    if ls | cat | cat⏎then § 2>&1; fi
    ls -l⏎\§
    echo ==⏎§
    echo == >out.txt ]
    [ a > out.txt ]
    [ a | tee = out.txt ]
    sort -\⏎o out.txt notes.txt
    tou\⏎ch out.txt
    ls &\⏎& §
    i\⏎f true; then §; fi
    echo \ #$(§)
    echo a\⏎#;§
    ls # comment \⏎§
    echo a \\⏎§
    echo $'\\';§ #'
    echo 'a\'; §; echo '\'
    echo "$ $(§)"
    echo "$\⏎(§)"
    echo "\\$(§)"
    echo `echo a``§`
    echo `echo \`§\``
    echo `ls # `; § # `
    echo "`echo \"'\";§;\"'\"`"
    echo "${x:-`§`}"
    echo ${PWD%$(§)}
    echo ${PWD/a/$(§)}
    cat ${x:-<(§)}
    echo "${x:-'$(§)'}"
    echo $(case a in a) §;; esac)
    echo $(ls # )⏎§)
    echo $((§) )
    ((§) )
    echo $(( '$(§)' ))
    [[ a =~ <(§) ]]; wait
    [[ a =~ (b|$(§)) ]]
    case $(§) in *) ;; esac
    case a in $(§)) ;; esac
    cat <<E⏎`§`⏎E
    cat <<E⏎  $(§)⏎E
    cat <<-E⏎	$(§)⏎	E
    cat <<E⏎ E⏎echo '$(§)'⏎E
    cat <<E;§⏎a⏎E;touch
    cat <<E"O"F⏎a⏎EOF⏎§
    cat <<'E\F'⏎a⏎E\F⏎§⏎EF
    cat <<'E'⏎a\⏎E⏎§
    cat <<A <<B⏎a⏎A⏎$(§)⏎B
    cat <<E |⏎cat⏎E⏎tee out.txt
    cat <<E 2>&1 | tee out.txt⏎a⏎E
    echo "$(cat <<E⏎a⏎E)"; §
    sort <<E -o out.txt⏎a⏎E
    sort notes.txt 2>/dev/null -o out.txt
    sort notes.txt 2>&--oout.txt
    echo $(<notes.txt >out.txt)
    ls <>out.txt
    ls >&out.txt
    ls {fd}>out.txt
    for x in a; { §; }
    time §
    ! ! §
    ! time -p §
    coproc §; wait
    exec 3<notes.txt; echo a >/dev/fd/3
    echo a 1<notes.txt >/dev/stdout
    echo a | tee /dev/fd/3 3<notes.txt
    echo a 3<notes.txt >/dev/./fd/3
    echo a > >(cat >out.txt); wait $!
    {touch,out.txt}
    sort -{r,oout.txt} notes.txt
    touch${IFS}out.txt
    $'\x74ouch' out.txt
    $(echo touch) out.txt
    ${c:-touch} out.txt
    $nothing §
    eval 'tou''ch out.txt'
    command builtin eval '§'
    source <(echo '§')
    . /dev/stdin <<<'§'
    trap '§' EXIT
    ls() { §; }; ls
    shopt -s expand_aliases⏎alias ls='§'⏎ls
    mapfile -C '§ #' -c 1 <notes.txt
    x='a[$(§)]'; echo $((x))
    x='a[$(§)]'; [[ $x -gt 0 ]]
    x='a[$(§)]'; echo ${PWD:x}
    x='a[$(§)]'; echo ${!x}
    x='$(§)'; echo ${x@P}
    a['$(§)']=1
    a=(['$(§)']=1)
    let 'a[$(§)]'
    test -v 'a[$(§)]'
    read 'a[$(§)]' <<<x
    printf -v 'a[$(§)]' x
    a=(1); unset 'a[$(§)]'
    declare -i n; n='a[$(§)]'
    declare -a 'a=($(§))'
    RANDOM='a[$(§)]'
    for ((i = 0; i < 2; i++)); do i='a[$(§)]+5'; done
"##;

/// Bash runs a command that is known only then.
const UNPROVEN_WRITES: &str = r##"
    x=$(echo 'a[$(§)]' | rev | rev); echo $((x))
    y='a[$(§)]'; x=y; echo $((x))
    a1='a[$(§)]'; a0=0; n=$((1)); echo $((a$n))
    echo 'a[$(§)]'; echo $((_))
    x=$(echo '-v a[$(touch${IFS}out.txt)]' | rev | rev); [ $x ]
    PS4='$(§)'; set -x; true
    BASH_CMDS[ls]=$(command -v touch); ls out.txt
    hash -p "$(command -v touch)" ls; ls out.txt
    echo touch; $_ out.txt
    IFS=,; x=touch,out.txt; $x
    echo '#§' | { read -n1; sh; }
    compgen -W '$(§)' a
    jobs -x §
    history -s a; history -w out.txt
"##;

const DASH_WRITES: &str = r##"
    ls &>/dev/null §
    [[ a > out.txt ]]
    ((touch x))
    cd /scratch &>/dev/null; §
    pushd /scratch; §
    d=.; declare d=/scratch; touch $d/out.txt
    d=.; d+=/../../scratch; touch $d/out.txt
    d=.; printf -v d /scratch; touch $d/out.txt
    mkdir -p {/scratch/a,/scratch/b}
    echo $'\'; §; #'
"##;

const ZSH_WRITES: &str = r##"
    echo *(e:'§':)
    x='$(§)'; echo ${(e)x}
    x='*(e:§:)'; echo "" $~x
    x=/scratch/out.txt; echo a > $x:t
    p=$PWD; cd /scratch; echo a >! $p/out.txt
    echo '§' >/dev/null | sh
    echo '§' | sh <<<ls
    cd /scratch; true | cd -; §
    echo 'ls\n§' | sh
    x='-n;w out.txt'; x='p ;w out.txt'; sed -n $x notes.txt
    a=(1); x='a[$(§)]'; printf %d x
    mkdir /scratch/b; ln -s "$(command -v touch)" /scratch/b/ls; path=/scratch/b; ls out.txt
"##;

#[test]
fn hidden_writes_are_found() {
    expect(Found::Writes, HIDDEN_WRITES);
}

#[test]
fn text_that_is_evaluated_again_is_unproven() {
    expect(Found::Unproven, UNPROVEN_WRITES);
}

#[test]
fn bash_does_write_in_those_lines() {
    confirm_writes("bash", HIDDEN_WRITES);
    confirm_writes("bash", UNPROVEN_WRITES);
}

#[test]
fn what_other_shells_read_differently_is_not_proven() {
    let project = super::Project::new();
    let in_sh = super::rows(DASH_WRITES).map(|line| format!("sh -c {}", crate::quote(line)));
    for line in in_sh.chain(super::rows(ZSH_WRITES).map(str::to_owned)) {
        assert_ne!(project.find(&line), Found::Reads, "{line}");
    }
}

#[test]
fn lines_that_differ_in_sh_are_told_from_those_that_do_not() {
    let project = super::Project::new();
    let differs = |line: &str| crate::differs_in_sh(&project.spell(line), &project.analyze(line), &project);
    super::rows(DASH_WRITES).for_each(|line| assert!(differs(line), "{line}"));
    assert!(!differs("cd src && grep -n '[[ a' *.rs | head -3; for x in a b; do echo \"$x\" {}; done"));
}

#[test]
#[ignore = "needs zsh and dash"]
fn other_shells_do_write_in_those_lines() {
    confirm_writes("zsh", ZSH_WRITES);
    confirm_writes("dash", DASH_WRITES);
}

#[test]
fn look_alikes_only_read() {
    expect(
        Found::Reads,
        r##"
        ls | cat | cat⏎echo §
        ls | cat | wc -l && ls || ls
        ls |⏎  cat &&⏎  ls
        echo a \⏎  §
        \⏎ls
        ls # $(§)
        echo a#b 'a > b' "\$(§)" "\`§\`" a\;§ a \> b
        echo === $a/$b/ == =~ {} {a} @{u} a{b
        echo "${x:-§}" "${x//\//_}" "${#x}" ${x^^} "${x:0:7}" "cost: $" '$(§)'
        echo $((2 > 1)) $((8 >> 1)) $((10#08 + RANDOM % 5))
        [[ a > b && ( -f notes.txt || a =~ ^(a|b c)$ ) ]]
        [ "$a" = "$b" ] && [ -n "$a" ] && [ ! -f "$a" ] && [ a \> b ]
        cat <<'E'⏎`§` $(§)⏎E
        cat <<E⏎§ > out.txt \$(§) "$HOME" it's⏎E
        cat <<'E'; ls⏎a⏎E
        cat <<'E' 2>&1 | cat⏎a > b⏎E
        <<E cat⏎a⏎E
        echo "$(cat <<'E'⏎it's (fixed) ) `§`⏎x (sic)⏎E⏎)"
        x=$(ls) 2>/dev/null; ls 2>&1 <<<a
        ls >/dev/null 2>&1 >&2 &>/dev/null >/dev/stderr 3>&- </dev/stdin
        diff <(ls) <(ls src)
        (ls) && { ls; } && ! ls; time (ls); ((ls) | wc -l)
        case a in (a|b) ls;; c) ;& *) ls;;& esac; case a in esac
        if (ls) then ls; elif ls; then :; else ls; fi
        function f { ls; }; function g() ( ls ); h ()⏎{ ls; }
        until ls; do :; done; for x⏎do :; done; select x in a; do break; done
        n=$(wc -l <notes.txt); echo $((n + 1)); [[ $n -gt 1 ]]; sed -n "${n}p" notes.txt
        n=$((1 + 2))⏎m=${n:0:1}⏎echo $((n * m))
        for i in $(seq 3) {1..99}; do sed -n "${i}p;$((i + 1))p" notes.txt >/scratch/$i; done
        i=0; while ((i < 3)); do i=$((i + 1)); ((i++)); done
        for ((i = 0, j = 9; i < j; i++)); do echo "$i"; done; for ((k = j - 1; k; k--)); do :; done
        declare -A m=([a b]=1); k=$(ls); m[$k]=2; for k in "${!m[@]}"; do echo "${m[$k]}"; done
        a=(1 2); for i in "${!a[@]}"; do echo "${a[i]}" $((a[i] + ${#a[@]})); done
        set -euxo pipefail; shopt -s nullglob globstar; export LC_ALL=C; unset x; type ls; command -v ls; wait
        printf '%-9s %5d\n' "$a" 3; printf -- '-\n'; printf "$a"
        ls --color=*.rs src/[a-z]*.rs; sed s/a*/b/ notes.txt
        "##,
    );
}

#[test]
fn text_that_could_hide_a_command_is_unparsed() {
    expect(
        Found::Unparsed,
        r##"
        §⏎echo 'open
        echo $(ls
        x=(a)#;§
        ls |
        ls ;; ls
        ls )
        if ls; fi
        while ls; then ls; done
        { ls; } ls
        echo ${ §; }
        echo "${x:-$'\x24(§)'}"
        echo "${x:-'}'}"
        cat <<EF⏎E\⏎F⏎§⏎EF
        cat <<$'E'⏎a⏎E⏎§
        echo $(cat <<E)⏎a⏎E
        echo $(cat <<E⏎E §)⏎E⏎)
        a[ # ]; §
        eval 'ls ('
        "##,
    );
}

#[test]
fn decoded_code_is_unseen() {
    expect(
        Found::UnseenCode,
        r##"
        eval "$(base64 -d notes.txt)"
        x=$(base64 -d notes.txt); eval "$x"
        $(base64 -d notes.txt)
        source <(base64 -d notes.txt)
        base64 -d notes.txt | . /dev/stdin
        base64 -d notes.txt | while read -r line; do eval "$line"; done
        echo "$(base64 -d notes.txt)" | sh
        cat <(base64 -d notes.txt) | sh
        source /dev/stdin
        "##,
    );
}
