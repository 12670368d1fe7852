//! Whether Go is certain to refuse a regular expression.
//!
//! Rust's `regex-syntax` cannot say: it refuses `a{` and `\Q.\E`, and takes `a**`, `(?x)` and `a{2000}`.

use portwarden_workload::Fault;

use super::take_while;
use crate::config::field::Field;

/// Go's limit on a count.
const MAX_REPEAT: u32 = 1000;

const POSIX_CLASSES: &str =
    "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";

type Checked<T> = Result<T, &'static str>;

pub(in crate::config) fn regex(pattern: &str, field: &Field) -> Result<(), Fault> {
    check(pattern).map_err(|why| {
        field.fault(format!("is not a valid regular expression: {why}"), "use the syntax of RE2")
    })
}

pub(super) fn check(pattern: &str) -> Checked<()> {
    // The programs anchor a pattern in a group, which makes `a)|(b` whole.
    Scanner(pattern)
        .pattern()
        .or_else(|why| Scanner(&format!("(?:{pattern})")).pattern().map_err(|_| why))
}

struct Scanner<'a>(&'a str);

impl Scanner<'_> {
    fn next(&mut self) -> Option<char> {
        let mut chars = self.0.chars();
        let next = chars.next();
        self.0 = chars.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    fn take(&mut self, test: impl Fn(char) -> bool) -> &str {
        let (taken, rest) = take_while(self.0, test);
        self.0 = rest;
        taken
    }

    fn pattern(&mut self) -> Checked<()> {
        let (mut open, mut has_operand, mut is_repeated) = (0_usize, false, false);
        loop {
            if self.repetition()? {
                if !has_operand || is_repeated {
                    return Err("a `*`, `+`, `?` or count has nothing to repeat");
                }
                self.eat("?");
                is_repeated = true;
                continue;
            }
            is_repeated = false;
            has_operand = match self.next() {
                None if open == 0 => return Ok(()),
                None => return Err("a `(` is not closed"),
                Some('|') => false,
                Some('(') if self.opens_group()? => {
                    open += 1;
                    false
                }
                Some('(') => has_operand,
                Some(')') => {
                    open = open.checked_sub(1).ok_or("a `)` closes nothing")?;
                    true
                }
                Some('[') => self.class().map(|()| true)?,
                Some('\\') if self.eat("Q") => {
                    let (literal, rest) = self.0.split_once("\\E").unwrap_or((self.0, ""));
                    self.0 = rest;
                    has_operand || !literal.is_empty()
                }
                Some('\\') if !["A", "b", "B", "z"].iter().any(|anchor| self.eat(anchor)) => {
                    self.escape().map(|_| true)?
                }
                Some(_) => true,
            };
        }
    }

    /// Takes a `*`, a `+`, a `?` or a count, if one is next.
    fn repetition(&mut self) -> Checked<bool> {
        if self.eat("*") || self.eat("+") || self.eat("?") {
            return Ok(true);
        }
        // A brace that starts no count stands for itself.
        let Some(inside) = self.0.strip_prefix('{') else { return Ok(false) };
        let (counts, rest) = take_while(inside, |c| c.is_ascii_digit() || c == ',');
        let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
        let counts = [least, if most.is_empty() { least } else { most }].map(|count| {
            count.parse::<u32>().ok().filter(|_| count == "0" || !count.starts_with('0'))
        });
        let (Some(rest), [Some(least), Some(most)]) = (rest.strip_prefix('}'), counts) else {
            return Ok(false);
        };
        self.0 = rest;
        match most {
            _ if least > most => Err("a count runs backwards"),
            ..=MAX_REPEAT => Ok(true),
            _ => Err("it repeats more than 1000 times"),
        }
    }

    /// Reads what follows a `(`. False for `(?i)`, which only sets flags.
    fn opens_group(&mut self) -> Checked<bool> {
        const UNKNOWN: &str = "`(?` takes only `:`, `<name>` and the flags i, m, s and U";
        if self.eat("?P<") || self.eat("?<") {
            let name = self.take(|c| c.is_ascii_alphanumeric() || c == '_');
            return (!name.is_empty() && self.eat(">")).then_some(true).ok_or(UNKNOWN);
        }
        if !self.eat("?") {
            return Ok(true);
        }
        self.take(|c| "imsU-".contains(c));
        match self.next() {
            Some(')') => Ok(false),
            Some(':') => Ok(true),
            _ => Err(UNKNOWN),
        }
    }

    fn class(&mut self) -> Checked<()> {
        self.eat("^");
        loop {
            if let Some((name, rest)) =
                self.0.strip_prefix("[:").and_then(|inside| inside.split_once(":]"))
            {
                if !POSIX_CLASSES.split(' ').any(|known| known == name.trim_start_matches('^')) {
                    return Err("`[:` starts no known class");
                }
                self.0 = rest;
            } else if let Some(low) = self.member()?
                && !self.0.starts_with("-]")
                && self.eat("-")
                && self.member()?.is_none_or(|high| high < low)
            {
                return Err("a range of characters is not valid");
            }
            if self.eat("]") {
                return Ok(());
            }
        }
    }

    fn member(&mut self) -> Checked<Option<u32>> {
        match self.next().ok_or("a `[` is not closed")? {
            '\\' => self.escape(),
            literal => Ok(Some(literal.into())),
        }
    }

    /// The code point that an escape stands for, or `None` for a class.
    fn escape(&mut self) -> Checked<Option<u32>> {
        const UNKNOWN: &str = "it has an unknown escape";
        let octal = self.0.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
        // A single digit other than 0 would be a backreference.
        if octal > 1 || self.0.starts_with('0') {
            let (digits, rest) = self.0.split_at(octal);
            self.0 = rest;
            return Ok(u32::from_str_radix(digits, 8).ok());
        }
        let escaped = match self.next().ok_or("it ends with a backslash")? {
            'd' | 'D' | 's' | 'S' | 'w' | 'W' => return Ok(None),
            // Each release of Go knows more Unicode classes.
            'p' | 'P' => return self.argument(1).map(|_| None).ok_or(UNKNOWN),
            'x' => self.argument(2).and_then(|digits| u32::from_str_radix(digits, 16).ok()),
            letter @ ('a' | 't' | 'n' | 'v' | 'f' | 'r') => "a.tnvfr"
                .chars()
                .zip(7..)
                .find_map(|(name, control)| (name == letter).then_some(control)),
            other => (other.is_ascii() && !other.is_ascii_alphanumeric()).then_some(other.into()),
        };
        escaped.map(Some).ok_or(UNKNOWN)
    }

    /// What follows an escape's letter: anything in braces, or else `length` bytes.
    fn argument(&mut self, length: usize) -> Option<&str> {
        let (argument, rest) = if self.eat("{") {
            self.0.split_once('}')?
        } else {
            self.0.split_at_checked(length)?
        };
        self.0 = rest;
        Some(argument)
    }
}
