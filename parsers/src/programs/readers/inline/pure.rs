//! Proves that a Python snippet only reads and prints, as those that pick JSON apart do.
//!
//! Code can reach a file or a process only through an import, a built-in or an attribute, so each of
//! the three must be on a list.

use super::tokens::{self, Token};
use crate::invocation::Arg;
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::table::listed;
use crate::programs::words;

const MODULES: &str = "json sys re math collections itertools datetime time statistics textwrap csv base64 \
    hashlib pprint tomllib yaml ast pathlib";
/// Every other built-in that can do more than compute has two underscores in its name.
const DENIED_NAMES: &str = "eval exec compile getattr setattr delattr globals locals vars breakpoint help input \
                            license credits copyright memoryview super object class match case async";
const ATTRIBUTES: &str = "load loads dump dumps JSONDecodeError stdin stdout stderr argv exit version \
    version_info platform executable read readline readlines write flush close get items keys values append \
    extend insert pop add update sort reverse index count copy setdefault join split rsplit splitlines strip \
    lstrip rstrip replace lower upper title startswith endswith find rfind ljust rjust center zfill isdigit \
    isalpha isspace encode decode partition rpartition removeprefix removesuffix search findall finditer \
    fullmatch sub escape group groups groupdict start end span I M S IGNORECASE MULTILINE DOTALL sqrt floor \
    ceil log log2 log10 pi inf Counter defaultdict OrderedDict deque most_common chain islice groupby \
    product combinations datetime date timedelta timezone utc now today fromtimestamp fromisoformat \
    isoformat strftime strptime total_seconds timestamp time mean median stdev dedent wrap shorten reader \
    DictReader b64decode b64encode urlsafe_b64decode sha256 sha1 md5 hexdigest match compile format pprint \
    safe_load safe_load_all safe_dump parse literal_eval Path read_text read_bytes exists is_file is_dir \
    iterdir glob rglob name stem suffix parent";

pub fn only_computes(call: &mut Call, code: &Arg, source: &str) -> bool {
    // Python folds look-alike letters in names, and a coding comment can change how the rest is read.
    let is_plain = !source.lines().take(2).any(|line| line.contains('#') && line.contains("coding"))
        && !source.contains(['\r', '\x0c']);
    // YAML's own `load` can build any object, and a path's `replace` and `copy` write.
    let has_paths = source.contains("Path");
    let has_namesake = source.contains("yaml") && source.replace("safe_load", "").contains("load")
        || has_paths && (source.contains("replace") || source.contains("copy"));
    let (tokens, mut files) = (tokens::of(source, "python"), Vec::new());
    let holds = is_plain && !has_namesake && is_pure(&tokens, &mut files, true);
    // Any string may be made into a path.
    files.extend(tokens.into_iter().filter(|_| has_paths).filter_map(|token| match token {
        Token::Text(text) if !text.contains(char::is_whitespace) && text.len() > 1 => Some(text),
        _ => None,
    }));
    if holds {
        files.iter().for_each(|file| acts::read(call, &words::literal(file, code)));
    }
    holds
}

fn is_pure(tokens: &[Token], files: &mut Vec<String>, is_outermost: bool) -> bool {
    let (mut importing, mut from) = (false, false);
    tokens.iter().enumerate().all(|(at, token)| {
        let name = match token {
            Token::Name(name) => *name,
            Token::Text(_) => return true,
            Token::Template(text) => return is_outermost && fields_are_pure(text, files),
            Token::Command(_) | Token::Broken => return false,
            Token::Mark(mark) => {
                let is_allowed = mark.is_ascii() && *mark != '\\' && (!importing || matches!(mark, ',' | '\n' | ';'));
                (importing, from) = (importing && *mark == ',', from && importing && *mark == ',');
                return is_allowed;
            }
        };
        let before = tokens.get(..at).unwrap_or_default().iter().rfind(|token| **token != Token::Mark('\n'));
        match (name, before) {
            _ if !name.is_ascii() || name.contains("__") && name != "__name__" => false,
            // A name may follow a number with no space, as in `1or x`.
            _ if name.starts_with(|c: char| c.is_ascii_digit()) => name.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_' || byte == b'e'),
            // The dot may end a statement, as in `1.`, and then the name on the next line is no attribute.
            (_, Some(Token::Mark('.'))) => {
                listed(ATTRIBUTES, name)
                    && (tokens.get(at - 1) == before || !listed(DENIED_NAMES, name))
            }
            ("from", _) => {
                from = true;
                matches!(tokens.get(at + 1..at + 3), Some([Token::Name(module), Token::Name("import")]) if listed(MODULES, module))
            }
            ("import", _) => {
                importing = true;
                true
            }
            (_, Some(Token::Name("import") | Token::Mark(','))) if importing => listed(if from { ATTRIBUTES } else { MODULES }, name),
            ("open", _) => opens_to_read(tokens.get(at + 1..).unwrap_or_default(), files),
            _ => !listed(DENIED_NAMES, name),
        }
    })
}

fn opens_to_read(after: &[Token], files: &mut Vec<String>) -> bool {
    let [Token::Mark('('), Token::Text(path), rest @ ..] = after else { return false };
    files.push(path.clone());
    let mut rest = match rest {
        [Token::Mark(','), Token::Text(mode), rest @ ..] if listed("r rb rt", mode) => rest,
        _ => rest,
    };
    while let [
        Token::Mark(','),
        Token::Name("errors" | "encoding" | "newline"),
        Token::Mark('='),
        Token::Text(_),
        after @ ..,
    ] = rest
    {
        rest = after;
    }
    rest.first() == Some(&Token::Mark(')'))
}

/// The code between an f-string's braces. Nesting, escapes and comments there are not followed.
fn fields_are_pure(mut text: &str, files: &mut Vec<String>) -> bool {
    while let Some((_, inside)) = text.split_once('{') {
        if let Some(rest) = inside.strip_prefix('{') {
            text = rest;
            continue;
        }
        // Since Python 3.12 a field may hold its string's own quote, so one left open goes on after it.
        let Some((field, rest)) = inside.split_once('}') else { return false };
        text = rest;
        // What follows the last colon outside brackets only sets the layout.
        let layout = field
            .rsplit_once(':')
            .filter(|(_, layout)| layout.len() < 8 && !layout.contains(['(', ')', '[', ']', '\'', '"']));
        let code = layout.map_or(field, |(code, _)| code);
        let is_balanced = code.matches(['(', '[']).count() == code.matches([')', ']']).count();
        if !is_balanced
            || field.contains(['\\', '#', '{'])
            || !is_pure(&tokens::of(code, "python"), files, false)
        {
            return false;
        }
    }
    true
}

/// Proves Node's `require('./package.json').version` and its like, which call nothing else.
pub fn only_shows_json(call: &mut Call, code: &Arg) -> bool {
    let Some(source) = words::text(code).filter(|source| !source.contains(['\\', '\n', '`'])) else {
        return false;
    };
    let source =
        source.strip_prefix("console.log(").and_then(|inner| inner.strip_suffix(')')).unwrap_or(source);
    let Some((quoted, fields)) = source.strip_prefix("require(").and_then(|rest| rest.split_once(')')) else {
        return false;
    };
    let is_word = |text: &str, marks: &str| {
        text.chars().all(|letter| letter.is_ascii_alphanumeric() || marks.contains(letter))
    };
    let path = quoted.trim_matches(['\'', '"']);
    let file = words::literal(path, code);
    // For a missing file or a folder, Node goes on to look for code of that name.
    let is_file = call.path(&file).is_some_and(|path| {
        call.shell.surroundings().exists(&path) && !call.shell.surroundings().is_folder(&path)
    });
    let holds = is_file
        && listed("./*.json ../*.json /*.json", path)
        && is_word(path, "./_-@")
        && is_word(fields, "._");
    if holds {
        acts::read(call, &file);
        acts::load(call, &file);
    }
    holds
}
