//! JSON values. `serde_json` validates them, so that only their tokens' positions are left to find.

use std::ops::Range;

use serde::de::IgnoredAny;

use crate::builder::Builder;
use crate::error::{Failure, Problem};
use crate::tree::{Place, Slot, Value};
use crate::{Document, escape, scalar};

/// The bytes of each value of a stream, up to the first that is not JSON.
pub(crate) fn split(text: &str, base: usize) -> (Vec<Range<usize>>, Option<Failure>) {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut values = Vec::new();
    loop {
        let start = stream.byte_offset();
        match stream.next() {
            Some(Ok(_)) => values.push(base + start..base + stream.byte_offset()),
            Some(Err(error)) => return (values, Some(failure(&error, text, base))),
            None => return (values, None),
        }
    }
}

fn failure(error: &serde_json::Error, text: &str, base: usize) -> Failure {
    let line_start: usize =
        text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    (Problem::Json(cause.to_owned()), base + line_start + error.column().saturating_sub(1))
}

/// Reads one valid value, which begins at byte `base` of its source.
pub(crate) fn read(
    mut builder: Builder,
    text: &str,
    base: usize,
) -> Result<Option<Document>, Failure> {
    let mut offset = 0;
    while let Some(rest) = text.get(offset..).filter(|rest| !rest.is_empty()) {
        offset +=
            token(&mut builder, rest, base + offset).map_err(|problem| (problem, base + offset))?;
    }
    Ok(builder.finish())
}

/// Takes the token at the start of `rest`, and returns its length.
fn token(builder: &mut Builder, rest: &str, at: usize) -> Result<usize, Problem> {
    let (value, len) = match rest.as_bytes() {
        [bracket @ (b'{' | b'['), ..] => return builder.open(*bracket == b'{', at).map(|()| 1),
        [b'}' | b']', ..] => {
            return builder.close(at + 1).map_or(Ok(()), |slot| builder.push(slot)).map(|()| 1);
        }
        [b't', ..] => (Value::Bool(true), 4),
        [b'f', ..] => (Value::Bool(false), 5),
        [b'n', ..] => (Value::Null, 4),
        [b'"', ..] => string(builder, rest, at),
        [b'-' | b'0'..=b'9', ..] => {
            let number = rest
                .split(|c| !matches!(c, '0'..='9' | '-' | '+' | '.' | 'e' | 'E'))
                .next()
                .unwrap_or(rest);
            let value = number.parse().ok().map(Value::Int).or_else(|| scalar::float(number));
            (value.ok_or(Problem::NotFinite)?, number.len())
        }
        _ => return Ok(1 + rest.bytes().skip(1).take_while(u8::is_ascii_whitespace).count()),
    };
    builder.push(Slot { value, place: Place::Here((at..at + len).into()) })?;
    Ok(len)
}

fn string(builder: &mut Builder, rest: &str, at: usize) -> (Value, usize) {
    let bytes = rest.as_bytes();
    let (mut end, mut has_escapes) = (1, false);
    while let Some(found) = bytes.get(end..).and_then(|tail| memchr::memchr2(b'"', b'\\', tail)) {
        end += found;
        if bytes.get(end) == Some(&b'"') {
            break;
        }
        has_escapes = true;
        end += 2;
    }
    let value = if has_escapes {
        builder.string(&escape::unescape(rest.get(1..end).unwrap_or_default()), &(at..at + end + 1))
    } else {
        Value::Verbatim((at + 1..at + end).into())
    };
    (value, end + 1)
}
