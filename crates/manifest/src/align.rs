//! Finds where a part of a string was written.
//!
//! Whatever a scalar's style, folding and indentation touch only white space. So the other characters of
//! its value and of its source pair up in order, once quotes and escapes are undone.

use std::ops::Range;

use crate::escape;

/// The bytes of `written` that became `part` of `value`; `None` if `written` does not spell `value`.
pub(crate) fn locate(written: &str, value: &str, part: &Range<usize>) -> Option<Range<usize>> {
    let quoted = |quote| {
        let inside = written.strip_prefix(quote)?.strip_suffix(quote)?;
        pair_up(inside, Some(quote), value, part).map(|range| range.start + 1..range.end + 1)
    };
    quoted('"').or_else(|| quoted('\'')).or_else(|| pair_up(written, None, value, part))
}

fn pair_up(
    written: &str,
    quote: Option<char>,
    value: &str,
    part: &Range<usize>,
) -> Option<Range<usize>> {
    let mut spelled =
        characters(written, quote).filter(|(character, _)| !character.is_whitespace());
    let mut found: Option<Range<usize>> = None;
    for (offset, character) in
        value.char_indices().filter(|(_, character)| !character.is_whitespace())
    {
        let (_, place) = spelled.next().filter(|(spelling, _)| *spelling == character)?;
        if part.contains(&offset) {
            found.get_or_insert(place.clone()).end = place.end;
        }
    }
    found.filter(|_| spelled.next().is_none())
}

fn characters(written: &str, quote: Option<char>) -> impl Iterator<Item = (char, Range<usize>)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let rest = written.get(offset..)?;
        let (character, len) = match quote {
            Some('"') => escape::first_character(rest)?,
            Some(_) if rest.starts_with("''") => ('\'', 2),
            _ => rest.chars().next().map(|character| (character, character.len_utf8()))?,
        };
        offset += len;
        Some((character, offset - len..offset))
    })
}
