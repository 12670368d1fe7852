//! Whether a text is certain not to be MetricsQL. A PromQL parser would refuse much that is.
//!
//! It knows the grammar, and the names of the functions up to [`Version::NEWEST`], but not their arguments. Of an
//! expression with `WITH` templates, only the strings and brackets are checked.

use super::{
    lex::{quoted, seconds, take_while},
    regex,
};
use crate::config::{
    emit::has_variable,
    field::{Field, Result},
};
use crate::version::{Feature, Version};

const FUNCTIONS: &str = include_str!("functions.txt");
/// What nests deeper is left to the program.
const MAX_DEPTH: usize = 100;
const MAX_NUMBER_BYTES: usize = 100;

/// Longer symbols come before those that they start with.
const OPERATORS: [&str; 19] = [
    "==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "/", "%", "^", "and", "or", "unless", "atan2",
    "ifnot", "if", "default",
];

type Checked<T = ()> = Result<T, String>;

pub(in crate::config) fn expression(text: &str, version: Version, field: &Field) -> Result<()> {
    Parser::whole(text, version, Parser::expression).map_err(|why| {
        field.fault(format!("is not valid MetricsQL: {why}"), "correct the expression")
    })
}

pub(in crate::config) fn series_selector(
    text: &str,
    version: Version,
    field: &Field,
) -> Result<()> {
    // Brackets and `WITH` may come to a selector too.
    let start = take_while(text.trim_start(), char::is_alphabetic);
    let is_wrapped = matches!(start.0.to_lowercase().as_str(), "" | "with")
        && start.1.trim_start().starts_with('(');
    let read = if is_wrapped { Parser::expression } else { Parser::selector };
    Parser::whole(text, version, read).map_err(|why| {
        field.fault(
            format!("is not a series selector: {why}"),
            "write one such as name{label=\"value\"}",
        )
    })
}

/// Whether it has a pipe, as every rule in LogsQL has and none in MetricsQL.
pub(in crate::config) fn may_be_logsql(mut text: &str) -> bool {
    loop {
        text = take_while(text, |c| !"|\"'`".contains(c)).1;
        match quoted(text) {
            Some((_, rest)) if !text.starts_with('|') => text = rest,
            _ => return text.starts_with('|'),
        }
    }
}

struct Parser<'a> {
    /// Never starts with a space or a comment.
    rest: &'a str,
    depth: usize,
    version: Version,
}

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || "_:.".contains(c)
}

fn is_number(text: &str) -> bool {
    if seconds(text).is_some() {
        return true;
    }
    let text = text.to_lowercase().replace('_', "");
    let scaled =
        text.trim_end_matches('b').trim_end_matches('i').trim_end_matches(['k', 'm', 'g', 't']);
    let in_base = ["0x", "0o", "0b"].iter().find_map(|base| text.strip_prefix(base));
    scaled.parse::<f64>().is_ok()
        || in_base.is_some_and(|digits| u64::from_str_radix(digits, 16).is_ok())
}

impl<'a> Parser<'a> {
    fn whole(text: &'a str, version: Version, read: fn(&mut Self) -> Checked) -> Checked {
        if has_variable(text) {
            return Ok(());
        }
        let mut parser = Self { rest: "", depth: 0, version };
        parser.advance(text);
        read(&mut parser)?;
        if parser.rest.is_empty() { Ok(()) } else { parser.expected("the end") }
    }

    fn advance(&mut self, to: &'a str) {
        let is_space = |c: char| c.is_ascii() && c.is_whitespace();
        self.rest = to.trim_start_matches(is_space);
        while self.rest.starts_with('#') {
            self.rest = take_while(self.rest, |c| c != '\n').1.trim_start_matches(is_space);
        }
    }

    fn expected<T>(&self, what: &str) -> Checked<T> {
        // A fault that quotes a `${NAME}` is put down to that placeholder, so only one at this very place is quoted.
        let excerpt: String = self.rest.chars().take(20).collect();
        let excerpt = match excerpt.split_once("${") {
            Some((before, _)) if !before.is_empty() => format!("{before}$..."),
            _ => excerpt,
        };
        match excerpt.trim_end() {
            "" => Err(format!("expected {what} at the end")),
            found => Err(format!("expected {what} at {found:?}")),
        }
    }

    /// Takes a symbol, or a whole keyword in any case.
    fn eat(&mut self, token: &str) -> bool {
        let rest = self.rest.split_at_checked(token.len()).filter(|(start, rest)| {
            start.eq_ignore_ascii_case(token)
                && !(token.ends_with(is_name_part) && rest.starts_with(is_name_part))
        });
        rest.map(|(_, rest)| self.advance(rest)).is_some()
    }

    fn eat_any(&mut self, tokens: &[&'static str]) -> Option<&'static str> {
        tokens.iter().copied().find(|token| self.eat(token))
    }

    fn name(&mut self) -> Option<&'a str> {
        let mut rest = self.rest;
        if rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            return None;
        }
        loop {
            rest = take_while(rest, is_name_part).1;
            let mut chars = rest.chars();
            if chars.next() != Some('\\') || chars.next().is_none() {
                break;
            }
            rest = chars.as_str();
        }
        let name = self.rest.strip_suffix(rest).filter(|name| !name.is_empty())?;
        self.advance(rest);
        Some(name)
    }

    fn string(&mut self) -> Checked<Option<String>> {
        if !self.rest.starts_with(['"', '\'', '`']) {
            return Ok(None);
        }
        let Some((value, rest)) = quoted(self.rest) else {
            return self.expected("a closed string with known escapes");
        };
        self.advance(rest);
        Ok(Some(value))
    }

    /// One string, or several joined by `+`.
    fn joined_strings(&mut self) -> Checked<String> {
        let mut joined = String::new();
        loop {
            let Some(part) = self.string()? else { return self.expected("a quoted value") };
            joined += &part;
            let before = self.rest;
            if !self.eat("+") || !self.rest.starts_with(['"', '\'', '`']) {
                self.rest = before;
                return Ok(joined);
            }
        }
    }

    /// A number or a duration, which may run into what follows it, as in `1or`.
    fn number(&mut self) -> Checked {
        let steps = ["$__interval", "$__rate_interval"];
        if let Some(rest) = steps.iter().find_map(|step| self.rest.strip_prefix(step)) {
            self.advance(rest);
            return Ok(());
        }
        let candidate = self.rest.bytes().take(MAX_NUMBER_BYTES);
        let length = candidate
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"_.+-".contains(byte))
            .count();
        let mut splits = (1..=length).rev().filter_map(|end| self.rest.split_at_checked(end));
        let Some((_, rest)) = splits.find(|(start, _)| is_number(start)) else {
            return self.expected("a number or a duration");
        };
        self.advance(rest);
        Ok(())
    }

    /// The items up to `close`, after the opening bracket.
    fn list(&mut self, close: &str, item: fn(&mut Self) -> Checked) -> Checked {
        while !self.eat(close) {
            item(self)?;
            if !self.eat(",") && !self.rest.starts_with(close) {
                return self.expected(&format!("`,` or `{close}`"));
            }
        }
        Ok(())
    }

    fn label(&mut self) -> Checked {
        if self.name().is_some() || self.string()?.is_some() {
            Ok(())
        } else {
            self.expected("a label")
        }
    }

    fn labels(&mut self) -> Checked {
        if !self.eat("(") {
            return self.expected("`(`");
        }
        self.list(")", Self::grouping_label)
    }

    fn grouping_label(&mut self) -> Checked {
        let feature = Feature::QuotedGroupingLabels;
        if !self.version.may_have(feature) && self.rest.starts_with(['"', '\'', '`']) {
            let since = feature.since();
            return Err(format!("a quoted label in a list of labels needs {since} or later"));
        }
        if self.eat("*") { Ok(()) } else { self.label() }
    }

    fn selector(&mut self) -> Checked {
        let is_named = self.name().is_some();
        if self.eat("{") {
            return self.list("}", Self::filters);
        }
        if is_named { Ok(()) } else { self.expected("a value") }
    }

    fn filters(&mut self) -> Checked {
        loop {
            let is_quoted = self.rest.starts_with(['"', '\'', '`']);
            self.label()?;
            match self.eat_any(&["=~", "!~", "!=", "="]) {
                Some(operator) => {
                    let value = self.joined_strings()?;
                    if operator.ends_with('~') {
                        regex::check(&value)
                            .map_err(|why| format!("in the regular expression {value:?}, {why}"))?;
                    }
                }
                None if is_quoted => {}
                None => return self.expected("`=`, `!=`, `=~` or `!~`"),
            }
            if !self.eat("or") {
                return Ok(());
            }
        }
    }

    fn expression(&mut self) -> Checked {
        if self.depth == MAX_DEPTH {
            return self.skip_brackets(0);
        }
        self.depth += 1;
        self.operand()?;
        while let Some(operator) = self.eat_any(&OPERATORS) {
            if operator.contains(['=', '<', '>']) {
                self.eat("bool");
            }
            if self.eat_any(&["on", "ignoring"]).is_some() {
                self.labels()?;
                self.join(operator)?;
            }
            self.fills()?;
            self.operand()?;
        }
        self.depth -= 1;
        Ok(())
    }

    fn join(&mut self, operator: &str) -> Checked {
        if self.eat_any(&["group_left", "group_right"]).is_none() {
            return Ok(());
        }
        if ["and", "or", "unless"].contains(&operator) {
            return Err(format!("`{operator}` takes no group_left or group_right"));
        }
        if self.rest.starts_with('(') {
            self.labels()?;
        }
        if self.eat("prefix") { self.joined_strings().map(drop) } else { Ok(()) }
    }

    /// Without a bracket after it, `fill` is the name of a metric.
    fn fills(&mut self) -> Checked {
        loop {
            let before = self.rest;
            if self.eat_any(&["fill", "fill_left", "fill_right"]).is_none() || !self.eat("(") {
                self.rest = before;
                return Ok(());
            }
            self.list(")", Self::expression)?;
        }
    }

    fn operand(&mut self) -> Checked {
        self.value()?;
        while let Some(suffix) = self.eat_any(&["[", "offset", "@", "keep_metric_names"]) {
            match suffix {
                "[" => self.window()?,
                "offset" => {
                    self.eat("-");
                    self.number()?;
                }
                "@" => self.value()?,
                _ => {}
            }
        }
        Ok(())
    }

    fn window(&mut self) -> Checked {
        if !self.rest.starts_with(':') {
            self.number()?;
        }
        if let Some(step) = self.rest.strip_prefix(':') {
            self.advance(step);
            if !self.rest.starts_with(']') {
                self.number()?;
            }
        }
        if self.eat("]") { Ok(()) } else { self.expected("`]`") }
    }

    fn value(&mut self) -> Checked {
        while self.eat_any(&["-", "+"]).is_some() {}
        if self.eat("(") {
            return self.list(")", Self::expression);
        }
        if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == '$') {
            return self.number();
        }
        if self.string()?.is_some() {
            return Ok(());
        }
        let start = self.rest;
        let name = self.name().unwrap_or_default().to_lowercase().replace('\\', "");
        let is_grouped = self.eat_any(&["by", "without"]).is_some();
        if is_grouped {
            self.labels()?;
        }
        if self.eat("(") {
            return if name == "with" {
                self.skip_brackets(1)
            } else {
                self.call(&name, is_grouped)
            };
        }
        self.rest = start;
        self.selector()
    }

    fn call(&mut self, name: &str, is_grouped: bool) -> Checked {
        let line =
            FUNCTIONS.lines().find(|line| line.split(' ').skip(1).any(|known| known == name));
        let is_checked = self.version.may_have(Feature::RejectsUnknownFunctions);
        if line.is_none() && is_checked && self.version.is_covered() {
            return Err(format!("there is no function {name:?}"));
        }
        self.list(")", Self::expression)?;
        if line.is_some_and(|line| !line.starts_with("aggregate:")) {
            return if is_grouped {
                Err(format!("{name} takes no `by` or `without`"))
            } else {
                Ok(())
            };
        }
        if !is_grouped && self.eat_any(&["by", "without"]).is_some() {
            self.labels()?;
        }
        if self.eat("limit") { self.number() } else { Ok(()) }
    }

    /// Skips to the end of the enclosing brackets, from inside `open` further ones.
    fn skip_brackets(&mut self, mut open: usize) -> Checked {
        while let Some(next) = self.rest.chars().next() {
            match next {
                '(' | '[' | '{' => open += 1,
                ')' | ']' | '}' if open == 0 => break,
                ')' | ']' | '}' => open -= 1,
                _ if self.name().is_some() || self.string()?.is_some() => continue,
                _ => {}
            }
            self.advance(self.rest.split_at(next.len_utf8()).1);
        }
        if open == 0 { Ok(()) } else { self.expected("a closing bracket") }
    }
}
