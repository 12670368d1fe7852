//! The words in the names of flags, variables and config keys.

/// Lower-case letters and digits alone, so that `--metrics-port`, `METRICS_PORT` and `metricsPort` compare equal.
pub fn normalize(name: &str) -> String {
    let mut normal = String::with_capacity(name.len());
    normal.extend(name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()));
    normal
}

/// What follows the last `.`, `_` or `-`.
pub fn last_word(name: &str) -> &str {
    name.rsplit(['.', '_', '-']).next().unwrap_or(name)
}

/// Where `word` is in `text`. For texts as short as names, `str::find` takes longer to set up than this takes to end.
pub fn positions(text: &str, word: &str) -> impl DoubleEndedIterator<Item = usize> {
    let (text, word) = (text.as_bytes(), word.as_bytes());
    let starts = 0..(text.len() + 1).saturating_sub(word.len());
    starts.filter(move |&at| text.get(at) == word.first() && text[at..].starts_with(word))
}

/// Whether `text` contains one of the words.
pub fn contains_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| positions(text, word).next().is_some())
}
