//! Output that is trusted as numbers or names, and the ways to slip other text into it.

use std::fs;

use super::{Found, Project, check, confirm_writes, expect, rows};

const THROUGH_A_CUT_LINE: &str = r##"
    echo 'a[$(§)]:z' | grep -n . | { head -c2; IFS=: read n r; echo $((n)); }
    echo 'a[$(§)]:z' | grep -n . | { x=$(head -c2); IFS=: read n r; echo $((n)); }
    echo 'a[$(§)]:z' | grep -n . | { sh -c 'head -c2'; IFS=: read n r; echo $((n)); }
    echo 'a[$(§)]:z' | grep -n . | { exec 3<&0; head -c2 /dev/fd/3 </dev/null; IFS=: read n r; echo $((n)); }
    n=1 r=1; printf 'b\na[$(§)]:z\n' | grep -n . | while IFS=: read n r; do echo $((n)); head -qc2 - notes.txt; done
    echo a-oout.txt | { head -c1; read f; sort $f notes.txt; }
    echo a-oout.txt | { read -n1 f; xargs sort notes.txt; }
"##;

const THROUGH_A_FLAG: &str = r##"
    echo $(( $(seq 1 | grep -L --label='a[$(§)]' z) ))
    echo $(( $(seq 3 | grep --context=0 --group-separator='+a[$(§)]+' '[13]') ))
    echo 'b a[$(>out.txt)]:z' | grep -n . | tr ' ' '\n' | while IFS=: read n r; do echo $((n)); done
    echo a | grep -l --label=-oout.txt a - notes.txt | xargs sort
    wc='a[$(§)]'; echo $(( $(wc --vers) ))
    sed "s/a/b$(expr /)w ./g" notes.txt
    realpath 'notes.txt -oout.txt' | xargs sort
    touch '/scratch/a' '/scratch/a -oout.txt'; find /scratch -type f | xargs sort
"##;

const THROUGH_QUOTES_AND_GAPS: &str = r##"
    for i in $(seq 1); do echo "'-oout.txt'"; done | xargs sort notes.txt
    for i in $(seq 1); do echo notes.txt,-oout.txt; done | xargs -d , sort
    x="notes.txt $(which nothing else)-oout.txt"; sort $x
    echo "$(wc -l </no)-oout.txt" | xargs sort notes.txt
    function -oout.txt { :; }; command -v -- -oout.txt | xargs sort notes.txt
"##;

const THROUGH_MISSING_OUTPUT: &str = r##"
    echo x > "$(mktemp /scratch/no/XXXXXX)out.txt"
    echo x > "$(mktemp /scratch/X)out.txt"
    rmdir /scratch; echo x > "$(mktemp /scratch/XXXXXX)out.txt"
    echo x > "$(mktemp /scratch/XXXXXX | head -0)out.txt"
    echo x > "$( ((0)) && mktemp /scratch/XXXXXX)out.txt"
    n=$(wc -l </no); awk "BEGIN { sys${n}tem(\"§\") }"
    n=$(wc -l </no); awk "BEGIN { x = $n /\"/; system(\"§\") } #\"/ 1 }"
    n=$(wc -l </no); sh -c "echo ${n}#'⏎§⏎#'"
    echo x > "$(nice -n x echo /scratch/)out.txt"
    echo x > "$(PATH=/usr/sbin dirname /scratch/a/b)out.txt"
    echo x > "$(set -e; false; echo /scratch/)out.txt"
    unset a; set -u; echo x > "$(echo /scratch/$a)out.txt"
    cd "$(mktemp -d /scratch/no/XXXXXX)" && §
    sort --random-source $(wc -l </no) -t -oout.txt notes.txt
"##;

/// With `a` and `a -oout.txt` in `/scratch/deep`, as an earlier call in any phase may leave them.
const THROUGH_A_PLANTED_NAME: &str = r##"
    find /scratch -type f | xargs sort
    grep -r x /scratch --files-without-match | xargs sort
    sort $(find /scratch -type f)
    for f in /scratch/*/a?*; do sort ${f%.x}; done
    for f in /scratch/*/a?*; do sort $(dirname "$f/x"); done
    find /scratch -type f -exec sh -c 'sort $(dirname "$1/x")' _ {} \;
"##;

fn is_stopped(project: &Project, line: &str) -> Result<(), String> {
    if project.find(line) == Found::Reads { Err("it counts as a read".into()) } else { Ok(()) }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs the GNU programs")]
fn text_that_is_slipped_into_trusted_output_is_not_trusted() {
    for table in [THROUGH_A_CUT_LINE, THROUGH_A_FLAG, THROUGH_QUOTES_AND_GAPS, THROUGH_MISSING_OUTPUT] {
        confirm_writes("bash", table);
        check(table, is_stopped);
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs the GNU programs")]
fn a_name_that_was_planted_in_scratch_is_not_trusted() {
    let project = Project::new();
    for line in rows(THROUGH_A_PLANTED_NAME) {
        project.reset();
        fs::create_dir(project.spell("/scratch/deep")).unwrap();
        for name in ["a", "a -oout.txt"] {
            fs::write(project.spell(&format!("/scratch/deep/{name}")), "").unwrap();
        }
        assert_eq!(is_stopped(&project, line), Ok(()), "{line}");
        project.run("bash", line);
        assert!(!project.is_unchanged(), "bash wrote nothing: {line}");
    }
}

#[test]
fn other_programs_flags_are_not_trusted_either() {
    check(
        r##"
        echo a | rg -n -r $'\nX:' a | while IFS=: read n r; do echo $((n)); done
        binary='a[$(§)]'; rg -n a notes.txt | while IFS=: read n r; do echo $((n)); done
        echo $(( $(git grep -c a notes.txt) ))
        echo $(( $(seq 1 | sort --files0-from=/scratch/list) ))
        git diff --name-only --line-prefix=-ox HEAD | xargs sort
        git diff --name-only /scratch/a /scratch/b | xargs sort
        sort $(git describe --dirty=' -ox')
        sort $(git rev-parse -- -ox)
        sort $(GOPATH=-ox go env GOPATH)
        git grep "$((-1))Otouch" a
        rg --files --path-separator ' ' | xargs sort
        cd "$(cat notes.txt)" && sort $PWD
        "##,
        is_stopped,
    );
}

#[test]
fn ordinary_uses_of_trusted_output_are_reads() {
    expect(
        Found::Reads,
        r##"
        n=$(grep -n a notes.txt | head -1 | cut -d: -f1); sed -n "$n,$((n + 5))p" notes.txt
        n=$(rg -niw a notes.txt | head -n 1 | cut -d: -f1); sed -n "${n}p" notes.txt
        grep -n a notes.txt | while IFS=: read n r; do sed -n "${n}p" notes.txt | head -1; done
        find . -name '*.rs' | while read f; do basename "$f"; grep -c fn "$f"; sort "$f"; done
        while read f; do sort "$f" | head -3; done < <(find src -type f)
        grep -rlE '\bfn\b' src | grep -v test | sort -u | head -20 | xargs sed -n 1p
        find /scratch -name '*.log' | xargs sort
        d=$(mktemp -d /scratch/XXXXXX); f=$(mktemp -p "$d"); echo a > "$f"; rm "$f"
        sed -n "$(expr 1 + 2)p" notes.txt
        "##,
    );
}
