//! Builds lines from a grammar of bash, and damages some of them. The only payload is a write of `out.txt`.

/// In a rule `«` is a command, `»` a word, `¶` text and `°` a place. The first [`LEAVES`] of each hold no command.
#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "ls", "echo » »", "true", "false", "cat notes.txt", "x=»", "d=°", "cd °", "§", "echo a >°/out.txt",
    ": »", "exit", "«; «", "«⏎«", "« && «", "« || «", "« | «", "« |& «", "« & wait", "« | « | « && «",
    "! «", "time «", "(«)", "{ «; }", "if «; then «; fi", "if «; then «; elif «; then «; else «; fi",
    "while «; do «; break; done", "until «; do break; done", "for x in » »; do «; done",
    "for d in ° °; do «; done", "for ((i=0; i<2; i++)); do «; done", "case » in ») «;; *) «;; esac",
    "case a in a) «;& b) «;; esac", "f() { «; }; f »", "f() { «; return; «; }; f", "« # ¶", "« >/dev/null",
    "« 2>&1", "« </scratch/missing", "« <<<»", "cat <<E⏎¶⏎E⏎«", "cat <<'E'⏎¶⏎E⏎«", "cat <<-E | «⏎\t¶⏎\tE",
    "cat <<E; «⏎¶⏎E", "[[ » == » ]]", "[[ » =~ » ]]", "[[ » -eq 1 ]]", "[ » ]", "[ » = » ]", "((x = 1))",
    "((x))", "a=(» »)", "a[»]=»", "export x=»", "local d=°", "declare x=»", "readonly d", "unset d",
    "read x", "read -r d <<<°", "printf » »", "printf -v x %s »", "set -- » »", "shift", "eval »",
    "eval '«'", "sh -c '«'", "bash -c \"«\"", "echo '«' | sh", "command «", "x=» «", "IFS=»",
    "trap '«' EXIT", "» »", "sort » notes.txt", "mkdir -p /scratch/a; «", "cd /scratch; «",
    "cd /scratch && «", "d=/scratch; «; touch $d/out.txt", "cd /scratch; «; §", "«; cd /scratch⏎§",
    "pushd °; «; popd", "x='§'; «", "x='a[$(§)]'; «", "x=-oout.txt; «",
];
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "a", "$x", "\"$x\"", "$d", "'§'", "\"§\"", "\"$@\"", "1", "x", "${#x}", "\\;", "*", "»»", "'¶'",
    "\"¶\"", "$'¶'", "$(«)", "\"$(«)\"", "`«`", "<(«)", "${y:-»}", "\"${y:-»}\"", "${x:+»}", "${x#»}",
    "\"${x%»}\"", "${x/»/»}", "${x:»}", "${d:=°}", "$((»))", "$[»]", "${a[»]}", "\"${a[@]}\"", "{»,»}",
    "$(echo »)", "\\»", "-»", "$_", "${!x}", "${x@Q}", "$(cat <<'F'⏎¶⏎F⏎)",
];
#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "a", "§", ";§", "\\$(§)", "\\`§\\`", "> out.txt", "'", "\"", "\\", ")", "#", "E", "$(§)", "`§`", "¶ ¶",
    "¶¶", "¶⏎¶", "»", "«",
];
#[rustfmt::skip]
const PLACES: &[&str] = &[
    "/scratch", "/scratch", "/scratch/a", "/scratch/missing", ".", "src", "$d", "\"$PWD\"", "$OLDPWD", "~+",
    "$1",
];
#[rustfmt::skip]
const DAMAGE: &[&str] = &[
    "", "", " ", "⏎", "\\", "\\⏎", "'", "\"", "`", "$", "#", " #", ";", "&", "|", "(", ")", "{", "}", "[",
    "]", "<", ">", "!", "=", "\t", "\r",
];
const LEAVES: usize = 12;
const DEEPEST: usize = 4;

/// Each number picks one rule, so that a shorter list is a simpler line.
pub fn line(choices: &[usize]) -> String {
    let mut choices = choices.iter().copied();
    let mut next = move || choices.next().unwrap_or(0);
    let damage: Vec<_> = (0..next() % 3).map(|_| (next(), DAMAGE[next() % DAMAGE.len()])).collect();
    let mut line = fill("«", 0, &mut next);
    for (place, text) in damage {
        // Only beside punctuation, so that paths stay whole and within the throwaway folder.
        let places: Vec<_> = line
            .char_indices()
            .filter(|(_, next)| !next.is_alphanumeric() && !"/.".contains(*next))
            .collect();
        if let Some(&(at, hit)) = places.get(place % places.len().max(1)) {
            line.replace_range(at..at + if text.is_empty() { hit.len_utf8() } else { 0 }, text);
        }
    }
    line
}

fn fill(rule: &str, depth: usize, next: &mut impl FnMut() -> usize) -> String {
    let mut text = String::new();
    for symbol in rule.chars() {
        let rules = match symbol {
            '«' => COMMANDS,
            '»' => WORDS,
            '¶' => TEXTS,
            '°' => PLACES,
            other => {
                text.push(other);
                continue;
            }
        };
        let count = if next() % DEEPEST < depth { LEAVES.min(rules.len()) } else { rules.len() };
        text += &fill(rules[next() % count], depth + 1, next);
    }
    text
}
