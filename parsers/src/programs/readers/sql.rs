//! SQL, and the clients of other databases.

use crate::EffectKind;
use crate::invocation::{Arg, Stream};
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::table::listed;
use crate::programs::words::{self, text};

const QUERIES: &str = "select with show explain describe desc values table";
const CHANGES: &str = "insert update delete merge into create alter drop truncate call outfile dumpfile lock \
    copy attach export execute refresh";
/// A function that is not one of these may do anything. The rest are keywords that a parenthesis may follow.
const BEFORE_PARENTHESIS: &str = "count sum avg min max length lower upper trim substr substring coalesce nullif round \
    abs cast date datetime strftime now date_trunc to_char extract json_extract json_array_length group_concat \
    string_agg array_agg row_number rank left right concat replace typeof hex version current_database database \
    pg_size_pretty pg_database_size pg_total_relation_size pg_relation_size select from where and or not in on as \
    exists over join values using by filter when then else distinct any all explain";
const READ_PRAGMAS: &str =
    "table_info table_list table_xinfo index_list index_info foreign_key_list integrity_check";
const READ_COMMANDS: &str = "\\d* \\l \\l+ \\x \\conninfo \\timing .tables .schema .indexes .databases .headers .mode .dump .fullschema";
const REDIS_READS: &str = "get mget keys scan exists type ttl pttl strlen info ping dbsize hget hmget hgetall hkeys \
    hvals hlen hscan lrange llen lindex smembers scard sismember sscan zrange zrevrange zcard zscore xrange xlen";

/// Each statement's words in lower case, without strings or comments. A parenthesis is a word.
fn statements(mut rest: &str) -> Vec<Vec<String>> {
    let (mut all, mut words) = (Vec::new(), Vec::new());
    while let Some(next) = rest.chars().next() {
        let tail = rest.split_at(next.len_utf8()).1;
        let after = |end: &str| tail.split_once(end).map_or("", |(_, after)| after);
        rest = match next {
            '\'' | '"' | '`' => {
                words.push(next.to_string());
                after(&next.to_string())
            }
            '-' if tail.starts_with('-') => after("\n"),
            '/' if tail.starts_with('*') => after("*/"),
            ';' => {
                all.push(std::mem::take(&mut words));
                tail
            }
            _ if next.is_alphanumeric() || next == '_' => {
                let (word, after) = rest
                    .split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()));
                words.push(word.to_lowercase());
                after
            }
            _ => {
                words.extend((!next.is_whitespace()).then(|| next.to_string()));
                tail
            }
        };
    }
    all.push(words);
    all.retain(|words| !words.is_empty());
    all
}

pub fn report_losses(call: &mut Call, source: &str) {
    for statement in statements(source) {
        let words: Vec<&str> = statement.iter().map(String::as_str).collect();
        let has_condition = words.contains(&"where")
            && !words.ends_with(&["where", "1", "=", "1"])
            && !words.ends_with(&["where", "true"]);
        match words.as_slice() {
            ["drop", "database" | "schema" | "table" | "keyspace" | "owned", ..] => {
                call.irreversible("drops a database or a table")
            }
            ["truncate", ..] => call.irreversible("empties a table"),
            ["delete", ..] if !has_condition => call.irreversible("empties a table"),
            _ => {}
        }
    }
}

fn only_reads(source: &str) -> bool {
    let (commands, sql): (Vec<&str>, Vec<&str>) =
        source.lines().partition(|line| line.trim_start().starts_with(['\\', '.']));
    let is_read = |line: &&str| {
        line.split_whitespace().next().is_some_and(|name| listed(READ_COMMANDS, name))
            && !line.trim_start().get(1..).unwrap_or_default().contains(['\\', '`', ';'])
    };
    // Inside a statement or a string, the line of a client's command is part of it. sqlite ends one at `go` too.
    let (mut quote, mut is_open) = (None, false);
    for line in source.lines().map(str::trim) {
        if line.starts_with(['\\', '.']) && !is_open {
            continue;
        }
        if line.starts_with(['\\', '.']) || line == "/" || line.eq_ignore_ascii_case("go") {
            return false;
        }
        for letter in line.chars() {
            match quote {
                None if "'\"`".contains(letter) => quote = Some(letter),
                open => quote = open.filter(|open| *open != letter),
            }
            is_open = quote.is_some() || letter != ';';
        }
    }
    let is_query = |words: &Vec<String>| match words.as_slice() {
        [pragma, name, ..] if pragma == "pragma" => listed(READ_PRAGMAS, name),
        [first, ..] => {
            let calls_a_stranger = |pair: &[String]| matches!(pair, [name, open] if open == "(" && (name.len() > 1 || name.starts_with(|c: char| c.is_alphabetic() || "\"`".contains(c))) && !listed(BEFORE_PARENTHESIS, name));
            listed(QUERIES, first)
                && !words.iter().any(|word| listed(CHANGES, word))
                && !words.windows(2).any(calls_a_stranger)
        }
        [] => true,
    };
    // Dialects differ on escapes, dollar quotes, brackets and comments, so the text must have none.
    let sql = sql.join("\n");
    commands.iter().all(is_read)
        && !sql.contains(['\\', '#', '['])
        && !["/*", "--", "$$"].iter().any(|mark| sql.contains(mark))
        && !sql.replace("$.", "").contains('$')
        && statements(&sql).iter().all(is_query)
}

/// True if the text is proven to be only queries.
fn read(call: &mut Call, query: &Arg) -> bool {
    let source = words::sketch(query, "1");
    if words::readings(query).is_none() {
        call.hidden_code(query);
    }
    report_losses(call, &source);
    for line in source.lines().filter_map(|line| {
        ["\\!", ".shell", ".system"].iter().find_map(|escape| line.trim_start().strip_prefix(escape))
    }) {
        acts::helper(call, &words::literal(line, query));
    }
    always_reads(call, query)
}

fn always_reads(call: &Call, query: &Arg) -> bool {
    // MySQL's `\d` sets the delimiter, and psql pastes a variable's text in for `:NAME`.
    let steers_client = |source: &str| {
        source.contains('\\') && listed("mysql mariadb", &call.name)
            || source.contains(':') && call.has("-v --set")
    };
    let readings = words::readings(query).unwrap_or_else(|| vec![words::sketch(query, "1")]);
    readings.iter().all(|source| only_reads(source) && !steers_client(source))
}

pub fn argument(call: &mut Call, query: &Arg) {
    call.blame_program();
    if read(call, query) {
        call.report(EffectKind::Fetch);
    } else {
        call.report(EffectKind::Remote { publishes: false });
    }
}

/// A client that reads its statements from stdin unless a flag gives them.
pub fn session(call: &mut Call, _: &str) {
    if !call.has("-c --command -e --execute -f --file -l --list -q --query")
        || call.name == "psql" && !call.has("-c --command -l --list -f --file")
    {
        match call.code_on_stdin() {
            Some(query) => argument(call, &query),
            None => call.unproven("runs statements that phasewall has not seen"),
        }
    }
}

pub fn sqlite(call: &mut Call, _: &str) {
    let operands = call.operands();
    let Some((file, given)) = operands.split_first() else {
        return call.unproven("runs statements that phasewall has not seen");
    };
    let mut queries: Vec<Arg> = given.iter().copied().cloned().chain(call.values("-cmd -c")).collect();
    if given.is_empty() && !call.has("-c") {
        queries.extend(call.code_on_stdin());
    }
    let is_disposable = text(file) == Some(":memory:") || call.is_scratch(file);
    let mut only_queries = !queries.is_empty();
    for query in &queries {
        only_queries &= if is_disposable && words::readings(query).is_some() {
            always_reads(call, query)
        } else {
            read(call, query)
        };
    }
    // An address names another file than the path that is spelt like it.
    only_queries &= !words::prefix(file).starts_with("file:") || call.has("-readonly");
    if !only_queries {
        call.unproven("runs statements that may change a database or a file");
    }
    if text(file) != Some(":memory:") {
        acts::read(call, file);
        if !call.has("-readonly") && (!only_queries || !call.may_exist(file)) {
            call.touch(file, EffectKind::Create);
        }
    }
}

pub fn redis(call: &mut Call, _: &str) {
    let given = call.operand(0).map(|name| vec![words::sketch(name, "?")]);
    let piped = || match call.stdin {
        Stream::Text(lines) => {
            lines.lines().filter_map(|line| line.split_whitespace().next()).map(str::to_owned).collect()
        }
        _ => vec![if call.has("--scan") { "scan" } else { "?" }.to_owned()],
    };
    for name in given.unwrap_or_else(piped) {
        match name.to_lowercase().as_str() {
            "flushall" | "flushdb" => call.irreversible("empties a database"),
            name if listed(REDIS_READS, name) => call.report(EffectKind::Fetch),
            _ => call.report(EffectKind::Remote { publishes: false }),
        }
    }
}

pub fn mongo(call: &mut Call, code: &Arg) {
    let source: String = words::sketch(code, "1").split_whitespace().collect();
    if [".dropDatabase(", ".drop()", ".deleteMany({})", ".remove({})"]
        .iter()
        .any(|wipe| source.contains(wipe))
    {
        call.irreversible("drops or empties a database or a collection");
    }
}

/// The tasks of Rails, Django, Laravel and their like that drop or empty the database.
pub fn framework_task(call: &mut Call, _: &str) {
    const DROPPING: &str = "db:drop* db:reset db:purge* db:wipe db:migrate:reset db:truncate_all flush reset_db \
                            migrate:fresh migrate:reset migrate:refresh schema:drop";
    if call.operands().into_iter().filter_map(text).any(|task| listed(DROPPING, task)) {
        call.irreversible("drops a database");
    }
}
