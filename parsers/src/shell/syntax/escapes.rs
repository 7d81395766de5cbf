//! Backslash escapes, as in `$'…'` and the format of `printf`.

use std::iter::Peekable;
use std::str::Chars;

/// `None` if the result is not plain UTF-8, or if bash and zsh disagree about it.
pub fn decode_escapes(text: &str) -> Option<String> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(next) = chars.next() {
        if next != '\\' {
            bytes.extend(next.encode_utf8(&mut [0; 4]).bytes());
        } else if chars.peek()?.is_digit(8) {
            bytes.push(u8::try_from(number(&mut chars, 8, 3)?).ok()?);
        } else {
            match chars.next()? {
                'x' => bytes.push(u8::try_from(number(&mut chars, 16, 2)?).ok()?),
                width @ ('u' | 'U') => {
                    let point = char::from_u32(number(&mut chars, 16, if width == 'u' { 4 } else { 8 })?)?;
                    bytes.extend(point.encode_utf8(&mut [0; 4]).bytes());
                }
                letter => bytes.push(named(letter)?),
            }
        }
    }
    String::from_utf8(bytes).ok().filter(|decoded| !decoded.contains('\0'))
}

fn named(letter: char) -> Option<u8> {
    Some(match letter {
        'a' => 0x07,
        'b' => 0x08,
        'e' | 'E' => 0x1b,
        'f' => 0x0c,
        'n' => b'\n',
        'r' => b'\r',
        't' => b'\t',
        'v' => 0x0b,
        '\\' | '\'' | '"' | '?' => u8::try_from(letter).ok()?,
        _ => return None,
    })
}

fn number(chars: &mut Peekable<Chars>, radix: u32, most_digits: usize) -> Option<u32> {
    let digits = std::iter::from_fn(|| chars.next_if(|digit| digit.is_digit(radix))?.to_digit(radix));
    digits.take(most_digits).reduce(|value, digit| value * radix + digit)
}
