//! What a scalar means to Kubernetes: YAML 1.1 as go-yaml v2 reads it, then turned into JSON.

use std::borrow::Cow;

use crate::error::Problem;
use crate::tree::Value;

/// The value of an unquoted scalar, or `None` if it is a string.
pub(crate) fn resolve(text: &str) -> Result<Option<Value>, Problem> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Some(Value::Bool(true))
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(Value::Bool(false))
        }
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
            None
        }
        ".nan" | ".NaN" | ".NAN" => return Err(Problem::NotFinite),
        _ if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") => return Err(Problem::NotFinite),
        _ if text.starts_with("._") => None,
        _ => {
            let digits = if text.contains('_') {
                Cow::Owned(text.replace('_', ""))
            } else {
                Cow::Borrowed(text)
            };
            integer(&digits).or_else(|| float(&digits))
        }
    })
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn integer(text: &str) -> Option<Value> {
    if let Some(binary) = text.strip_prefix("0b") {
        return i64::from_str_radix(binary, 2).ok().map(Value::Int);
    }
    let body = unsigned(text);
    let (radix, digits) = match body.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if body.starts_with('0') => (8, body),
        _ => (10, body),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let number = if text.starts_with('-') { -magnitude } else { magnitude };
    i64::try_from(number).map(Value::Int).ok().or_else(|| float(&number.to_string()))
}

/// A whole number becomes an integer, as it does on its way through JSON.
pub(crate) fn float(text: &str) -> Option<Value> {
    let number: f64 = text.parse().ok().filter(|number: &f64| number.is_finite())?;
    Some(number.to_string().parse().map_or(Value::Float(number), Value::Int))
}

/// The text of a number or boolean that is used as a key.
pub(crate) fn key_text(value: Value) -> Option<String> {
    match value {
        Value::Bool(value) => Some(value.to_string()),
        Value::Int(value) => Some(value.to_string()),
        Value::Float(value) => Some(value.to_string()),
        _ => None,
    }
}
