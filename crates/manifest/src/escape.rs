//! Backslash escapes of YAML's double-quoted strings, which include those of JSON.

use std::char::REPLACEMENT_CHARACTER;

/// Decodes the first character of a double-quoted string's inside, and says how many bytes it takes.
pub(crate) fn first_character(text: &str) -> Option<(char, usize)> {
    let mut characters = text.chars();
    let first = characters.next()?;
    if first != '\\' {
        return Some((first, first.len_utf8()));
    }
    let hex = |start: usize, digits: usize| {
        u32::from_str_radix(text.get(start..start + digits)?, 16).ok()
    };
    let code_point = |digits| {
        Some((char::from_u32(hex(2, digits)?).unwrap_or(REPLACEMENT_CHARACTER), 2 + digits))
    };
    let escaped = match characters.next()? {
        'x' => return code_point(2),
        'U' => return code_point(8),
        'u' => {
            if let (Some(high @ 0xD800..0xDC00), Some("\\u"), Some(low @ 0xDC00..0xE000)) =
                (hex(2, 4), text.get(6..8), hex(8, 4))
            {
                return Some((
                    char::from_u32(0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00))?,
                    12,
                ));
            }
            return code_point(4);
        }
        '0' => '\0',
        'a' => '\x07',
        'b' => '\x08',
        'e' => '\x1B',
        'f' => '\x0C',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0B',
        'L' => '\u{2028}',
        'N' => '\u{85}',
        'P' => '\u{2029}',
        '_' => '\u{A0}',
        other => return Some((other, 1 + other.len_utf8())),
    };
    Some((escaped, 2))
}

/// Decodes the inside of a JSON string.
pub(crate) fn unescape(mut text: &str) -> String {
    let mut decoded = String::with_capacity(text.len());
    while let Some((character, len)) = first_character(text) {
        decoded.push(character);
        text = text.get(len..).unwrap_or_default();
    }
    decoded
}
