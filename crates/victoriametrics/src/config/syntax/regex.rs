//! Whether Go is certain to refuse a regular expression.
//!
//! Rust's `regex-syntax` cannot say: it refuses `a{` and `\Q.\E`, and takes `a**`, `(?x)` and `a{2000}`.

use super::lex::take_while;
use crate::config::field::{Field, Result};

/// Go's limit on a count, and on the product of nested ones.
const MAX_REPEAT: u32 = 1000;

const POSIX_CLASSES: &str =
    "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";

/// What Go has and `regex-syntax` may lack: the surrogates, and the scripts of Unicode 17.
const FURTHER_UNICODE_CLASSES: &str = "cs surrogate beriaerfe sidetic taiyo tolongsiki";

type Checked<T> = Result<T, &'static str>;

pub(in crate::config) fn regex(pattern: &str, field: &Field) -> Result<()> {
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

/// Whether any release of Go may know it. From 1.25 on, Go takes aliases and ignores case and separators.
fn is_unicode_class(name: &str) -> bool {
    let name = name.strip_prefix('^').unwrap_or(name).replace(['_', '-', ' '], "").to_lowercase();
    let is_value_of = |property| regex_syntax::parse(&format!(r"\p{{{property}={name}}}")).is_ok();
    // Go lacks the `Is` of `IsGreek`.
    let is_plain = name.chars().all(|c| c.is_ascii_alphabetic()) && !name.starts_with("is");
    FURTHER_UNICODE_CLASSES.split(' ').any(|known| known == name)
        || is_plain && ["gc", "sc"].into_iter().any(is_value_of)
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
        // The most copies that counts make of anything: in the last operand, in what precedes it in its group, and
        // in each group around that.
        let (mut operand, mut earlier, mut outer) = (None::<u32>, 1, Vec::new());
        let mut is_repeated = false;
        loop {
            if let Some(count) = self.repetition()? {
                let Some(copies) = operand.filter(|_| !is_repeated) else {
                    return Err("a `*`, `+`, `?` or count has nothing to repeat");
                };
                if copies * count > MAX_REPEAT {
                    return Err("its nested counts repeat more than 1000 times");
                }
                operand = Some((copies * count).max(1));
                self.eat("?");
                is_repeated = true;
                continue;
            }
            is_repeated = false;
            let most = earlier.max(operand.unwrap_or(1));
            (operand, earlier) = match self.next() {
                None if outer.is_empty() => return Ok(()),
                None => return Err("a `(` is not closed"),
                Some('|') => (None, most),
                Some('(') if self.opens_group()? => {
                    outer.push(most);
                    (None, 1)
                }
                Some('(') => (operand, earlier),
                Some(')') => (Some(most), outer.pop().ok_or("a `)` closes nothing")?),
                Some('[') => self.class().map(|()| (Some(1), most))?,
                Some('\\') if self.eat("Q") => {
                    let (literal, rest) = self.0.split_once("\\E").unwrap_or((self.0, ""));
                    self.0 = rest;
                    if literal.is_empty() { (operand, earlier) } else { (Some(1), most) }
                }
                Some('\\') if !["A", "b", "B", "z"].iter().any(|anchor| self.eat(anchor)) => {
                    self.escape().map(|_| (Some(1), most))?
                }
                Some(_) => (Some(1), most),
            };
        }
    }

    /// Takes a `*`, a `+`, a `?` or a count, if one is next, and says how many copies Go makes for it.
    fn repetition(&mut self) -> Checked<Option<u32>> {
        if self.eat("*") || self.eat("+") || self.eat("?") {
            return Ok(Some(1));
        }
        // A brace that starts no count stands for itself.
        let Some(inside) = self.0.strip_prefix('{') else { return Ok(None) };
        let (counts, rest) = take_while(inside, |c| c.is_ascii_digit() || c == ',');
        let is_open = counts.ends_with(',');
        let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
        let counts = [least, if most.is_empty() { least } else { most }].map(|count| {
            count.parse::<u32>().ok().filter(|_| count == "0" || !count.starts_with('0'))
        });
        let (Some(rest), [Some(least), Some(most)]) = (rest.strip_prefix('}'), counts) else {
            return Ok(None);
        };
        self.0 = rest;
        match most {
            _ if least > most => Err("a count runs backwards"),
            0 if is_open => Ok(Some(1)),
            ..=MAX_REPEAT => Ok(Some(most)),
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
            'p' | 'P' if self.argument(1).is_some_and(is_unicode_class) => return Ok(None),
            'p' | 'P' => return Err("it names an unknown Unicode class"),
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
