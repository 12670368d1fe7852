//! The small languages inside a config. No message quotes a URL or a header, which may hold a password.

mod query;
mod regex;
mod template;

use http::Uri;
use portwarden_workload::Fault;

pub(super) use self::{
    query::{expression, series_selector},
    regex::regex,
    template::template,
};
use super::{Text, emit::has_variable, field::Field};

const YEAR_SECONDS: f64 = 365.0 * 86_400.0;

/// The seconds in a duration such as `1h30m`, `1.5m` or a bare `30`.
pub(super) fn seconds(text: &str) -> Option<f64> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut sum) = (text, 0.0);
    while rest.starts_with(|c: char| c.is_ascii_digit()) {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let unit = match unit {
            "" if number == text => 1.0,
            "ms" => 0.001,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            "d" => 86_400.0,
            "w" => 7.0 * 86_400.0,
            "y" => YEAR_SECONDS,
            _ => return None,
        };
        sum += number.parse::<f64>().ok().filter(|_| !number.ends_with('.'))? * unit;
        rest = tail;
    }
    (rest.is_empty() && !text.is_empty() && sum <= 100.0 * YEAR_SECONDS).then_some(sum)
}

pub(super) fn duration<'a>(
    text: Option<&'a Text>,
    field: &Field,
) -> Result<Option<&'a str>, Fault> {
    match text.map(|text| text.0.as_str()).filter(|text| !text.is_empty()) {
        Some(text) if seconds(text).is_none() && !has_variable(text) => {
            Err(field
                .fault(format!("{text:?} is not a duration"), "write one such as 30s or 1h30m"))
        }
        text => Ok(text),
    }
}

pub(super) fn size<'a>(text: Option<&'a Text>, field: &Field) -> Result<Option<&'a str>, Fault> {
    let Some(text) = text.map(|text| text.0.as_str()).filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let units = ["KB", "MB", "GB", "TB", "KiB", "MiB", "GiB", "TiB"];
    let number = units.iter().find_map(|unit| text.strip_suffix(unit)).unwrap_or(text);
    if number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
        && number.parse::<f64>().is_ok()
    {
        return Ok(Some(text));
    }
    Err(field.fault(format!("{text:?} is not a size"), "write one such as 16MiB"))
}

pub(super) fn url<'a>(text: &'a str, field: &Field) -> Result<&'a str, Fault> {
    url_with_scheme(text, &["http", "https"], field)
}

pub(super) fn proxy_url<'a>(
    text: Option<&'a str>,
    field: &Field,
) -> Result<Option<&'a str>, Fault> {
    text.map(|text| url_with_scheme(text, &["http", "https", "socks5", "tls+socks5"], field))
        .transpose()
}

fn url_with_scheme<'a>(text: &'a str, schemes: &[&str], field: &Field) -> Result<&'a str, Fault> {
    let is_valid = |uri: Uri| {
        let host = uri.host().filter(|host| !host.is_empty())?;
        let after_host = uri.authority()?.as_str().rsplit('@').next()?.strip_prefix(host)?;
        let escapes_are_whole = text.split('%').skip(1).all(|rest| {
            rest.get(..2).is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
        });
        Some(
            schemes.contains(&uri.scheme_str()?)
                && (after_host.is_empty() || uri.port_u16().is_some() && !after_host.contains('+'))
                && (!host.starts_with('[')
                    || host.trim_matches(['[', ']']).parse::<std::net::Ipv6Addr>().is_ok())
                && !uri
                    .authority()?
                    .as_str()
                    .split_once('@')
                    .is_some_and(|(user, _)| user.contains(['[', ']']))
                && escapes_are_whole
                && !text.contains(char::is_control),
        )
    };
    if has_variable(text) || text.parse().ok().and_then(is_valid) == Some(true) {
        return Ok(text);
    }
    Err(field.fault(
        "is not a valid URL",
        format!("write SCHEME://HOST:PORT/PATH, with {}", schemes.join(" or ")),
    ))
}

pub(super) fn headers<'a>(lines: &'a [String], list: &Field) -> Result<&'a [String], Fault> {
    let is_header = |line: &String| {
        line.split_once(':').is_some_and(|(name, value)| {
            name.trim().parse::<http::HeaderName>().is_ok() && !value.contains(char::is_control)
        })
    };
    match lines.iter().position(|line| !is_header(line)) {
        Some(index) => {
            Err(list.at(index).fault("is not a header", "write `Name: value` on one line"))
        }
        None => Ok(lines),
    }
}

/// The text inside a quoted string that `text` starts with, and what follows it. Escapes are Go's.
fn quoted(text: &str) -> Option<(String, &str)> {
    let mut chars = text.chars();
    let quote = chars.next()?;
    let mut value = String::new();
    loop {
        match chars.next()? {
            end if end == quote => return Some((value, chars.as_str())),
            '\n' if quote != '`' => return None,
            '\\' if quote != '`' => value.push(match chars.next()? {
                same if same == '\\' || same == quote => same,
                'a' | 'b' | 'f' | 'n' | 'r' | 't' | 'v' => ' ',
                'x' => code_point(&mut chars, 2, 16)?,
                'u' => code_point(&mut chars, 4, 16)?,
                'U' => code_point(&mut chars, 8, 16)?,
                '0'..='3' => code_point(&mut chars, 2, 8).map(|_| ' ')?,
                _ => return None,
            }),
            other => value.push(other),
        }
    }
}

fn code_point(chars: &mut std::str::Chars, digits: usize, radix: u32) -> Option<char> {
    char::from_u32(
        (0..digits).try_fold(0, |sum, _| Some(sum * radix + chars.next()?.to_digit(radix)?))?,
    )
}

/// Splits off the longest start whose characters are all `wanted`.
fn take_while(text: &str, wanted: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()))
}
