//! Two mistakes that go-yaml forgives and the YAML specification does not.

use granit_parser::{ErrorKind, ScanError};

use crate::escape;

/// Rewrites the text at a forgivable error. Its length stays the same, so later offsets hold.
pub(crate) fn repair(text: &str, error: &ScanError) -> Option<String> {
    let (before, rest) = text.split_at_checked(error.marker().byte_offset()?)?;
    let (replacement, len) = match error.kind() {
        ErrorKind::UnknownQuotedScalarEscape => without_escaped_apostrophes(rest)?,
        // A comment with no space before it.
        ErrorKind::CommentNotSeparated
        | ErrorKind::InvalidTrailingSingleQuotedScalar
        | ErrorKind::InvalidTrailingDoubleQuotedScalar
            if rest.starts_with('#') =>
        {
            (String::new(), rest.find(['\r', '\n']).unwrap_or(rest.len()))
        }
        _ => return None,
    };
    let padding = len.checked_sub(replacement.len()).filter(|&padding| padding > 0)?;
    Some([before, &replacement, &" ".repeat(padding), rest.get(len..)?].concat())
}

/// The double-quoted string that `text` starts with, with `\'` as `'`, and its former length.
fn without_escaped_apostrophes(text: &str) -> Option<(String, usize)> {
    let mut rest = text.strip_prefix('"')?;
    let mut rewritten = String::from('"');
    loop {
        let (written, after) = rest.split_at_checked(escape::first_character(rest)?.1)?;
        rewritten.push_str(if written == "\\'" { "'" } else { written });
        rest = after;
        if written == "\"" {
            return Some((rewritten, text.len() - rest.len()));
        }
    }
}
