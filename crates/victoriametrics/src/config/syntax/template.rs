//! Whether vmalert is certain to refuse a label or an annotation as a Go template.
//!
//! It checks brackets, strings, blocks and the names of functions and variables, and runs nothing.

use std::collections::BTreeSet;

use super::lex::{quoted, take_while};
use crate::config::{
    emit::has_variable,
    field::{Field, Result},
};
use crate::version::{Feature, Version};

/// The keywords, functions and variables of every release.
const NAMES: &str = "if else end range with define block template break continue nil true false \
     and call eq ge gt html index js le len lt ne not or print printf println slice urlquery \
     args crlfEscape externalURL first htmlEscape humanize humanize1024 humanizeDuration humanizePercentage \
     humanizeTimestamp jsonEscape label match parseDuration pathEscape pathPrefix query queryEscape quotesEscape \
     reReplaceAll safeHtml sortByLabel stripDomain stripPort strvalue title toLower toUpper value \
     $ $value $labels $expr $externalLabels $externalURL";

const LATER_NAMES: [(Feature, &str); 7] = [
    (Feature::TemplateAlertIdAndTimes, "toTime parseDurationTime $alertID $groupID $activeAt"),
    (Feature::TemplateFor, "$for"),
    (Feature::TemplateType, "$type"),
    (Feature::TemplateNow, "now"),
    (Feature::TemplateIsPartial, "$isPartial"),
    (Feature::TemplateFormatTime, "formatTime"),
    (Feature::TemplateInterval, "$interval"),
];

pub(in crate::config) fn template(text: &str, version: Version, field: &Field) -> Result<()> {
    let is_plain = version.may_have(Feature::TemplateNeedsBothBrackets) && !text.contains("}}");
    if has_variable(text) || is_plain {
        return Ok(());
    }
    let mut template = Template { version, open_blocks: 0, declared: BTreeSet::new() };
    template.check(text).map_err(|why| {
        field.fault(format!("is not a valid template: {why}"), "correct the template")
    })
}

struct Template<'a> {
    version: Version,
    open_blocks: usize,
    declared: BTreeSet<&'a str>,
}

impl<'a> Template<'a> {
    fn check(&mut self, mut text: &'a str) -> Result<(), String> {
        while let Some((_, inside)) = text.split_once("{{") {
            let inside = inside
                .strip_prefix('-')
                .filter(|rest| rest.starts_with(char::is_whitespace))
                .unwrap_or(inside);
            text = match inside.trim_start().strip_prefix("/*") {
                Some(comment) => comment
                    .split_once("*/")
                    .and_then(|(_, rest)| after_end(rest))
                    .ok_or("a comment is not closed")?,
                None => self.action(inside)?,
            };
        }
        if self.open_blocks == 0 { Ok(()) } else { Err("an {{ end }} is missing".to_owned()) }
    }

    /// Reads the inside of `{{ }}`, and returns what follows it.
    fn action(&mut self, mut text: &'a str) -> Result<&'a str, String> {
        let (mut words, mut open) = (Vec::new(), 0_usize);
        let rest = loop {
            if let Some(rest) = after_end(text) {
                break rest;
            }
            let word;
            (word, text) = next_word(text.trim_start())?;
            match word {
                "(" => open += 1,
                ")" => open = open.checked_sub(1).ok_or("a `)` closes nothing")?,
                _ => {}
            }
            words.push(word);
        };
        if open > 0 {
            return Err("a `(` is not closed".to_owned());
        }
        self.check_structure(&words)?;
        let declaration = words.iter().position(|word| *word == ":=").unwrap_or(0);
        self.declared.extend(words.iter().take(declaration).filter(|word| word.starts_with('$')));
        words.iter().try_for_each(|word| self.check_name(word)).map(|()| rest)
    }

    fn check_structure(&mut self, words: &[&str]) -> Result<(), &'static str> {
        match words {
            [] | ["if" | "range" | "with" | "|"] | ["|", ..] | [.., ":=" | "="] => {
                return Err("a value is missing");
            }
            ["end" | "else", ..] if self.open_blocks == 0 => {
                return Err("an {{ end }} or {{ else }} belongs to nothing");
            }
            ["end"] => self.open_blocks -= 1,
            ["if" | "range" | "with" | "define" | "block", ..] => self.open_blocks += 1,
            _ => {}
        }
        Ok(())
    }

    fn check_name(&self, word: &str) -> Result<(), String> {
        let name = word.split('.').next().unwrap_or(word);
        if !name.starts_with(|c: char| c.is_alphabetic() || c == '$' || c == '_')
            || self.declared.contains(name)
        {
            return Ok(());
        }
        let is_among = |names: &str| names.split(' ').any(|known| known == name);
        match LATER_NAMES.iter().find(|(_, names)| is_among(names)) {
            Some((feature, _)) if !self.version.may_have(*feature) => {
                Err(format!("{name} needs vmalert {} or later", feature.since()))
            }
            None if self.version.is_covered() && !is_among(NAMES) => {
                Err(format!("{name} is not defined"))
            }
            _ => Ok(()),
        }
    }
}

fn after_end(text: &str) -> Option<&str> {
    let text = text.trim_start();
    text.strip_prefix("}}").or_else(|| text.strip_prefix("-}}"))
}

fn next_word(text: &str) -> Result<(&str, &str), String> {
    let is_part = |c: char| c.is_alphanumeric() || "_.".contains(c);
    let is_number = text.starts_with(['+', '-'])
        || text.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
    let rest = match text.chars().next().ok_or("a `{{` is not closed")? {
        '"' | '`' | '\'' => {
            quoted(text).ok_or("a string is not closed, or has an unknown escape")?.1
        }
        '(' | ')' | '|' | ',' | '=' => text.split_at(1).1,
        ':' if text.starts_with(":=") => text.split_at(2).1,
        '$' => take_while(text.split_at(1).1, is_part).1,
        _ if is_number => take_while(text, |c| is_part(c) || "+-".contains(c)).1,
        first if is_part(first) => take_while(text, is_part).1,
        other => return Err(format!("{other:?} is out of place")),
    };
    let (word, rest) = text.split_at(text.len() - rest.len());
    match rest.chars().next() {
        Some(next @ ('-' | '+' | '$')) if word.starts_with(['$', '.']) => {
            Err(format!("a `{next}` cannot follow `{word}`"))
        }
        _ => Ok((word, rest)),
    }
}
