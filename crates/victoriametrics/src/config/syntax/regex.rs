//! Whether Go would compile a regular expression.
//!
//! Rust's `regex-syntax` cannot say: it refuses `a{` and `\Q.\E`, and takes `a**`, `(?x)` and `a{2000}`.

use portwarden_workload::Fault;

use super::take_while;
use crate::config::field::Field;

/// Go's limit on a count, and on the product of nested ones.
const MAX_REPEAT: u32 = 1000;
const MAX_DEPTH: usize = 200;

const POSIX_CLASSES: &str =
    "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
const UNICODE_CLASSES: &str = "Any C Cc Cf Co Cs L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps S Sc Sk Sm \
    So Z Zl Zp Zs Arabic Armenian Common Cyrillic Devanagari Georgian Greek Han Hangul Hebrew Hiragana Katakana Latin Thai";

type Checked<T> = Result<T, &'static str>;

pub(in crate::config) fn regex(pattern: &str, field: &Field) -> Result<(), Fault> {
    check(pattern).map_err(|why| {
        field.fault(format!("is not a valid regular expression: {why}"), "use the syntax of RE2")
    })
}

pub(super) fn check(pattern: &str) -> Checked<()> {
    let mut scanner = Scanner(pattern);
    scanner.alternatives(0)?;
    if scanner.0.is_empty() { Ok(()) } else { Err("a `)` closes nothing") }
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

    /// Reads up to a `)` or the end, and returns how often its most repeated part is repeated.
    fn alternatives(&mut self, depth: usize) -> Checked<u32> {
        let (mut most, mut last) = (1, None);
        while !self.0.is_empty() && !self.0.starts_with(')') {
            if let Some(count) = self.repetition()? {
                let repeated: u32 =
                    last.take().ok_or("a `*`, `+`, `?` or count has nothing to repeat")?;
                most = most.max(repeated.saturating_mul(count));
                self.eat("?");
            } else {
                last = self.atom(depth)?;
                most = most.max(last.unwrap_or(1));
            }
        }
        if most > MAX_REPEAT { Err("it repeats more than 1000 times") } else { Ok(most) }
    }

    fn repetition(&mut self) -> Checked<Option<u32>> {
        if self.eat("*") || self.eat("+") || self.eat("?") {
            return Ok(Some(1));
        }
        // A brace that starts no count stands for itself.
        let Some(inside) = self.0.strip_prefix('{') else { return Ok(None) };
        let (counts, rest) = take_while(inside, |c| c.is_ascii_digit() || c == ',');
        let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
        let most = if most.is_empty() { least } else { most };
        let Some(rest) =
            rest.strip_prefix('}').filter(|_| !least.is_empty() && !most.contains(','))
        else {
            return Ok(None);
        };
        self.0 = rest;
        let [least, most] = [least, most].map(|count| count.parse().unwrap_or(u32::MAX));
        if least > most { Err("a count runs backwards") } else { Ok(Some(most)) }
    }

    /// Like [`Self::alternatives`] for one item. `None` for one that cannot be repeated.
    fn atom(&mut self, depth: usize) -> Checked<Option<u32>> {
        if self.eat("\\Q") {
            let (literal, rest) = self.0.split_once("\\E").ok_or("a `\\Q` is not closed")?;
            self.0 = rest;
            return Ok((!literal.is_empty()).then_some(1));
        }
        match self.next() {
            Some('|') => return Ok(None),
            Some('(') => return self.group(depth),
            Some('[') => self.class()?,
            Some('\\') if !["A", "b", "B", "z"].iter().any(|anchor| self.eat(anchor)) => {
                _ = self.escape()?;
            }
            _ => {}
        }
        Ok(Some(1))
    }

    fn group(&mut self, depth: usize) -> Checked<Option<u32>> {
        if self.eat("?P<") {
            if self.take(|c| c.is_ascii_alphanumeric() || c == '_').is_empty() || !self.eat(">") {
                return Err("a group's name is not valid");
            }
        } else if self.eat("?") {
            let flags = self.take(|c| "imsU-".contains(c));
            let are_valid = !flags.ends_with('-') && flags.matches('-').count() < 2;
            match self.next() {
                Some(')') if are_valid => return Ok(None),
                Some(':') if are_valid => {}
                _ => return Err("`(?` takes only `:`, `P<name>` and the flags i, m, s and U"),
            }
        }
        if depth == MAX_DEPTH {
            return Err("its groups nest too deeply");
        }
        let most = self.alternatives(depth + 1)?;
        if self.eat(")") { Ok(Some(most)) } else { Err("a `(` is not closed") }
    }

    fn class(&mut self) -> Checked<()> {
        self.eat("^");
        loop {
            if self.eat("[:") {
                self.eat("^");
                let name = self.take(|c| c.is_ascii_alphabetic());
                if !POSIX_CLASSES.split(' ').any(|known| known == name) || !self.eat(":]") {
                    return Err("`[:` starts no known class");
                }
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

    fn member(&mut self) -> Checked<Option<char>> {
        match self.next().ok_or("a `[` is not closed")? {
            '\\' => self.escape(),
            literal => Ok(Some(literal)),
        }
    }

    /// The character that an escape stands for, or `None` for a class.
    fn escape(&mut self) -> Checked<Option<char>> {
        const UNKNOWN: &str = "it has an unknown escape";
        let escaped = match self.next().ok_or("it ends with a backslash")? {
            'd' | 'D' | 's' | 'S' | 'w' | 'W' => return Ok(None),
            'p' | 'P' => {
                let name = self.argument(1).ok_or(UNKNOWN)?;
                let name = name.strip_prefix('^').unwrap_or(name);
                return UNICODE_CLASSES
                    .split(' ')
                    .any(|known| known == name)
                    .then_some(None)
                    .ok_or(UNKNOWN);
            }
            'x' => {
                let digits = self.argument(2).filter(|digits| !digits.starts_with('+'));
                digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?))
            }
            '0' => Some('\0'),
            letter @ ('a' | 't' | 'n' | 'v' | 'f' | 'r') => "a.tnvfr"
                .chars()
                .zip('\x07'..)
                .find_map(|(name, control)| (name == letter).then_some(control)),
            other => (other.is_ascii() && !other.is_ascii_alphanumeric()).then_some(other),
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
