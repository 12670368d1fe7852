//! The small languages inside a config. No message quotes a URL or a header, which may hold a password.
//!
//! The program is the judge. These checks refuse only what it is certain to refuse, and pass whatever is in doubt.

mod lex;
mod query;
mod regex;
mod template;

pub(crate) use self::lex::seconds;
use self::lex::take_while;
pub(super) use self::{
    query::{expression, may_be_logsql, series_selector},
    regex::regex,
    template::template,
};
use super::{
    Text,
    emit::has_variable,
    field::{Field, Result},
};

pub(super) fn duration<'a>(text: Option<&'a Text>, field: &Field) -> Result<Option<&'a str>> {
    match text.map(|text| text.0.as_str()).filter(|text| !text.is_empty()) {
        Some(text) if seconds(text).is_none() && !has_variable(text) => {
            Err(field
                .fault(format!("{text:?} is not a duration"), "write one such as 30s or 1h30m"))
        }
        text => Ok(text),
    }
}

pub(super) fn size<'a>(text: Option<&'a Text>, field: &Field) -> Result<Option<&'a str>> {
    let Some(text) = text.map(|text| text.0.as_str()).filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let units = ["kb", "mb", "gb", "tb", "kib", "mib", "gib", "tib"];
    let lower = text.to_lowercase();
    let number = units.iter().find_map(|unit| lower.strip_suffix(unit)).unwrap_or(&lower);
    if number.parse::<f64>().is_ok() || has_variable(text) {
        return Ok(Some(text));
    }
    Err(field.fault(format!("{text:?} is not a size"), "write one such as 16MiB"))
}

pub(super) fn url<'a>(text: &'a str, field: &Field) -> Result<&'a str> {
    url_with_scheme(text, &["http", "https"], field)
}

pub(super) fn proxy_url<'a>(text: Option<&'a str>, field: &Field) -> Result<Option<&'a str>> {
    text.map(|text| url_with_scheme(text, &["http", "https", "socks5", "tls+socks5"], field))
        .transpose()
}

fn url_with_scheme<'a>(text: &'a str, schemes: &[&str], field: &Field) -> Result<&'a str> {
    // Go takes any character in a path or a query, and reads the query's escapes only when it is used.
    let is_valid = || {
        let (scheme, rest) = text.split_once("://")?;
        let (authority, rest) = take_while(rest, |c| !"/?#".contains(c));
        let (user, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (host, port) = match address.strip_prefix('[') {
            Some(inside) => inside.split_once(']')?,
            None => take_while(address, |c| c != ':'),
        };
        let path = take_while(rest, |c| c != '?').0;
        let escapes_are_whole =
            [authority, path].iter().flat_map(|part| part.split('%').skip(1)).all(|rest| {
                rest.get(..2)
                    .is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
            });
        let is_foreign = |c: char| " \\^`{|}[]".contains(c);
        Some(
            schemes.contains(&scheme.to_lowercase().as_str())
                && !address.is_empty()
                && !host.contains(is_foreign)
                && !user.contains(|c: char| is_foreign(c) || !c.is_ascii() || "\"<>".contains(c))
                && (port.is_empty()
                    || port.strip_prefix(':')?.bytes().all(|byte| byte.is_ascii_digit()))
                && escapes_are_whole
                && !text.contains(|c: char| c.is_ascii_control()),
        )
    };
    if has_variable(text) || is_valid() == Some(true) {
        return Ok(text);
    }
    Err(field.fault(
        "is not a valid URL",
        format!("write SCHEME://HOST:PORT/PATH, with {}", schemes.join(" or ")),
    ))
}

pub(super) fn headers<'a>(lines: &'a [String], list: &Field) -> Result<&'a [String]> {
    let is_header = |line: &String| {
        line.split_once(':').map_or_else(
            || has_variable(line),
            |(name, value)| {
                let is_name = name.trim().parse::<http::HeaderName>().is_ok() || has_variable(name);
                is_name && !value.trim().contains(|c: char| c.is_ascii_control() && c != '\t')
            },
        )
    };
    match lines.iter().position(|line| !is_header(line)) {
        Some(index) => {
            Err(list.at(index).fault("is not a header", "write `Name: value` on one line"))
        }
        None => Ok(lines),
    }
}
