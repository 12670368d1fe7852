//! Changes to bytes, words and lines.

use std::{collections::BTreeSet, ops::Range};

use fastrand::Rng;

const LARGEST_INPUT: usize = 32 << 10;

/// What means something in one syntax or another, and characters whose bytes trip offsets. `|` separates them.
const SYNTAX: &str = " |\t|\n|\r\n|\r|\0|:|: |::|=|-|- |--|---\n|...\n|,|.|/|\\|\\\n|\\u|\\x|'|\"|`|#| #|;|&|&a |*|*a|\
    <<|<<: |!!int |!!binary |? |>|>-|<|(|)|[|]|{|}|{{|}}|$|$$|$(|${|:-|%|@|+|_|~|null|é|İ|€|𝄞|\u{85}|\u{a0}|\u{2028}|\
    \u{feff}|\u{fffd}|\u{301}|\u{e000}|\u{e001}|\u{e002}|\u{1b}[0m";

/// The edges of the types that numbers are read into.
const EDGES: &str = "0 1 -1 00 010 0x10 1.5 1e3 1e999 255 256 1001 65535 65536 2147483647 2147483648 -2147483648 \
    4294967295 4294967296 9223372036854775807 -9223372036854775808 18446744073709551615 99999999999999999999999";

pub(crate) struct TextMutator {
    /// Those of the seeds.
    words: Vec<Vec<u8>>,
    syntax: Vec<&'static str>,
}

impl TextMutator {
    pub(crate) fn new(seeds: &[Vec<u8>]) -> Self {
        let words = seeds.iter().flat_map(|seed| seed.split(|byte| !is_in_word(*byte)));
        let words: BTreeSet<_> = words.map(<[u8]>::to_vec).collect();
        Self {
            words: words.into_iter().collect(),
            syntax: SYNTAX.split('|').chain(["|"]).collect(),
        }
    }

    /// `mate` is another input, from which parts may be taken.
    pub(crate) fn mutate(&self, parent: &[u8], mate: &[u8], rng: &mut Rng) -> Vec<u8> {
        let mut text = parent.to_vec();
        let most = 1 << rng.u8(..4);
        for _ in 0..rng.u8(1..=most) {
            let (place, new) = self.change(&text, mate, rng);
            text.splice(place, new);
            text.truncate(LARGEST_INPUT);
        }
        text
    }

    /// Some bytes of `text`, and what to put there.
    fn change(&self, text: &[u8], mate: &[u8], rng: &mut Rng) -> (Range<usize>, Vec<u8>) {
        let (at, piece) = (rng.usize(..=text.len()), stretch(text, rng));
        let word = around(text, at, is_in_word);
        let edge = if rng.bool() { word.start } else { word.end };
        let syntax = rng.choice(&self.syntax).map_or(&[][..], |syntax| syntax.as_bytes());
        let known = rng.choice(&self.words).cloned().unwrap_or_default();
        match rng.u8(..100) {
            0..10 => (at..at, syntax.into()),
            10..28 => (edge..edge, syntax.into()),
            28..33 => (word, syntax.into()),
            33..48 => (word, known),
            48..52 => (edge..edge, known),
            52..62 => (number_near(text, at), edge_number(rng).into()),
            62..72 => (piece, Vec::new()),
            72..79 => (piece.start..piece.start, text[stretch(text, rng)].into()),
            79..91 => (piece, mate[stretch(mate, rng)].into()),
            91..94 => (at..text.len(), Vec::new()),
            94..98 => (at..text.len().min(at + 1), vec![rng.u8(..)]),
            // Deep nesting overflows stacks, and long lists show work that grows faster than they do.
            _ => {
                let unit = if rng.bool() { syntax } else { &text[piece.clone()] };
                let bytes = LARGEST_INPUT >> rng.u8(1..10);
                (piece.start..piece.start, unit.repeat(bytes / unit.len().max(1)))
            }
        }
    }
}

pub(crate) fn edge_number(rng: &mut Rng) -> &'static str {
    rng.choice(EDGES.split(' ').collect::<Vec<_>>()).unwrap_or_default()
}

/// The first number at or after `at`.
pub(crate) fn number_near(text: &[u8], at: usize) -> Range<usize> {
    let digit = text.iter().skip(at).position(u8::is_ascii_digit).unwrap_or_default();
    around(text, at + digit, |byte| byte.is_ascii_digit())
}

/// A few bytes, a run without spaces, or a line.
fn stretch(text: &[u8], rng: &mut Rng) -> Range<usize> {
    let at = rng.usize(..=text.len());
    match rng.u8(..3) {
        0 => at..text.len().min(at + rng.usize(1..12)),
        1 => around(text, at, |byte| !byte.is_ascii_whitespace()),
        _ => {
            let line = around(text, at, |byte| byte != b'\n');
            line.start..text.len().min(line.end + 1)
        }
    }
}

fn around(text: &[u8], at: usize, belongs: fn(u8) -> bool) -> Range<usize> {
    let (before, after) = text.split_at(at);
    at - before.iter().rev().take_while(|byte| belongs(**byte)).count()
        ..at + after.iter().take_while(|byte| belongs(**byte)).count()
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}
