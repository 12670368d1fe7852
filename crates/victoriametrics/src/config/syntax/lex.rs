//! Reads durations and quoted strings as the programs do.

const DAY_SECONDS: f64 = 86_400.0;

/// The seconds in a duration such as `1h30m`, `1.5m`, `-1h` or a bare `30`.
pub(crate) fn seconds(text: &str) -> Option<f64> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    if let Ok(bare) = text.parse()
        && text.ends_with(is_numeric)
    {
        return Some(bare);
    }
    let (mut rest, mut sign, mut sum) = (text, 1.0, None);
    while !rest.is_empty() {
        if let Some(tail) = rest.strip_prefix('-') {
            (rest, sign) = (tail, -1.0);
        }
        let (number, tail) = take_while(rest, is_numeric);
        let (unit, tail) = take_while(tail, |c| c.is_ascii_alphabetic());
        let unit = match unit.to_lowercase().as_str() {
            "ms" => 0.001,
            "s" => 1.0,
            // `M` stands for a million.
            "m" if unit == "m" => 60.0,
            "h" => 3600.0,
            "d" => DAY_SECONDS,
            "w" => 7.0 * DAY_SECONDS,
            "y" => 365.0 * DAY_SECONDS,
            // The step of a query, of which a config has none.
            "i" => 0.0,
            _ => return None,
        };
        *sum.get_or_insert(0.0) += sign * number.parse::<f64>().ok()? * unit;
        rest = tail;
    }
    sum
}

/// The text inside a quoted string that `text` starts with, and what follows it. Escapes are Go's.
pub(super) fn quoted(text: &str) -> Option<(String, &str)> {
    let mut chars = text.chars();
    let quote = chars.next()?;
    let mut value = String::new();
    loop {
        match chars.next()? {
            end if end == quote => return Some((value, chars.as_str())),
            '\n' if quote != '`' => return None,
            '\\' if quote != '`' => value.push(match chars.next()? {
                same if same == '\\' || same == quote => same,
                'a' => '\x07',
                'b' => '\x08',
                't' => '\t',
                'n' => '\n',
                'v' => '\x0b',
                'f' => '\x0c',
                'r' => '\r',
                'x' => code_point(&mut chars, 2, 16)?,
                'u' => code_point(&mut chars, 4, 16)?,
                'U' => code_point(&mut chars, 8, 16)?,
                first @ '0'..='3' => code_point(&mut [first].into_iter().chain(&mut chars), 3, 8)?,
                _ => return None,
            }),
            other => value.push(other),
        }
    }
}

fn code_point(chars: &mut impl Iterator<Item = char>, digits: usize, radix: u32) -> Option<char> {
    char::from_u32(
        (0..digits).try_fold(0, |sum, _| Some(sum * radix + chars.next()?.to_digit(radix)?))?,
    )
}

/// Splits off the longest start whose characters are all `wanted`.
pub(super) fn take_while(text: &str, wanted: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()))
}
