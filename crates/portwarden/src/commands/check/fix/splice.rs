//! Turns an edit into bytes to replace, in the style of the text around it.

use std::ops::Range;
use std::slice;

use portwarden_manifest::{Document, Node, Object, Source};
use portwarden_model::{Edit, Fix, SourceId, Span};

use crate::input::{File, Input};

#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub struct Splice {
    pub source: SourceId,
    pub start: usize,
    pub end: usize,
    pub text: String,
}

impl Splice {
    pub fn collides(&self, other: &Self) -> bool {
        self != other
            && self.source == other.source
            && self.start <= other.end
            && other.start <= self.end
    }
}

pub fn target(edit: &Edit) -> Span {
    let (Edit::Replace { span, .. }
    | Edit::AddEntry { before_key: span, .. }
    | Edit::SwitchOff { at: span, .. }) = edit;
    *span
}

/// `None` unless every edit can be made, and changes nothing else.
pub fn splices(fix: &Fix, input: &Input) -> Option<Vec<Splice>> {
    let splice = |edit: &Edit| {
        let span = target(edit);
        let file = input.file(span.source).filter(|file| !file.origin.is_rendered())?;
        let holders = holders(file, span);
        // A value with an anchor changes wherever it is aliased.
        let intended = fix.edits.iter().filter(|other| target(other) == span).count();
        let holder = holders.first().filter(|_| holders.len() <= intended)?;
        // A merge key shares a mapping even where the entry at `span` is overridden.
        let is_shared =
            |key: Node<'_>| key.span().is_some_and(|key| self::holders(file, key).len() > intended);
        if matches!(edit, Edit::SwitchOff { .. }) && holder.keys().any(is_shared) {
            return None;
        }
        let before = span.range().start..span.range().start;
        let (Range { start, end }, text) = match edit {
            Edit::Replace { old, new, .. } => {
                (find(file.source.slice(span)?, old, span.range().start)?, new.clone())
            }
            Edit::AddEntry { key, value, .. } => {
                let text =
                    |is_json| format!("{}: {}", scalar(key, is_json), scalar(value, is_json));
                (before, entry(&file.source, *holder, span, text)?)
            }
            Edit::SwitchOff { path, .. } if file.source.slice(span)?.starts_with('{') => {
                let is_json = file.source.text().trim_start().starts_with('{');
                (span.range(), format!("{{{}}}", switch(path, is_json)))
            }
            Edit::SwitchOff { path, .. } => {
                (before, entry(&file.source, *holder, span, |is_json| switch(path, is_json))?)
            }
        };
        let splice = Splice { source: span.source, start, end, text };
        (!file.is_confidential(&(start..end))).then_some(splice)
    };
    fix.edits.iter().map(splice).collect()
}

/// The collection around each use of the key, scalar or empty mapping at `span`.
fn holders(file: &File, span: Span) -> Vec<Node<'_>> {
    fn visit<'a>(node: Node<'a>, span: Span, found: &mut Vec<Node<'a>>) {
        for child in node.items().chain(node.keys()).chain(node.entries().map(|(_, value)| value)) {
            if child.keys().next().is_some() || child.is_sequence() {
                visit(child, span, found);
            } else if child.span().is_some_and(|own| own.start <= span.start && span.end <= own.end)
            {
                found.push(node);
            }
        }
    }
    let mut found = Vec::new();
    let Some(own) = file.object_at(span) else { return found };
    // The items of a `List` are one document, so one may use another's anchor.
    let objects = if may_have_anchor(file, own) { &file.objects } else { slice::from_ref(own) };
    for object in objects {
        visit(object.root(), span, &mut found);
    }
    found
}

/// Looks at the object's text, and at what stands between it and the object before.
fn may_have_anchor(file: &File, object: &Object) -> bool {
    let Some(own) = object.root().span() else { return false };
    let before = own.start.checked_sub(1).and_then(|start| file.object_at(Span { start, ..own }));
    let start =
        before.and_then(|previous| previous.root().span()).map_or(0, |previous| previous.end);
    file.source.slice(Span { start, ..own }).is_none_or(|text| {
        let mut words = text.split([' ', '\t', '\r', '\n', '[', '{', ',']);
        words.any(|word| word.starts_with('&') && !matches!(word, "&" | "&&"))
    })
}

/// The one place of `old` in `text` where it is not part of a longer number or word.
fn find(text: &str, old: &str, base: usize) -> Option<Range<usize>> {
    let joins = |neighbour: Option<&u8>| neighbour.is_some_and(u8::is_ascii_alphanumeric);
    let stands_alone = |&(at, _): &(usize, &str)| {
        !joins(at.checked_sub(1).and_then(|before| text.as_bytes().get(before)))
            && !joins(text.as_bytes().get(at + old.len()))
    };
    let mut places = text.match_indices(old).filter(stands_alone);
    let (at, _) = places.next().filter(|_| places.next().is_none())?;
    Some(base + at..base + at + old.len())
}

/// A new entry, with what separates it from the key at `before`. The argument of `text` says whether to write JSON.
fn entry(
    source: &Source,
    mapping: Node<'_>,
    before: Span,
    text: impl Fn(bool) -> String,
) -> Option<String> {
    let position = source.position(before.start);
    let line = source.line(position.line)?;
    let lead = source.text().get(line.start..before.range().start)?;
    let is_flow = source.slice(mapping.span()?)?.starts_with('{');
    let is_json = is_flow && source.slice(before)?.starts_with('"');
    let line_break = if source.text().contains("\r\n") { "\r\n" } else { "\n" };
    let separator = if is_flow && !lead.trim().is_empty() {
        ", ".to_owned()
    } else if is_flow {
        format!(",{line_break}{lead}")
    } else if lead.trim_matches([' ', '-']).is_empty() {
        format!("{line_break}{}", " ".repeat(lead.len()))
    } else {
        return None;
    };
    Some(text(is_json) + &separator)
}

/// `a: {b: false}`, for the path `a`, `b`.
fn switch(path: &[String], is_json: bool) -> String {
    let keys: Vec<_> = path.iter().map(|key| scalar(key, is_json)).collect();
    format!("{}: false{}", keys.join(": {"), "}".repeat(keys.len().saturating_sub(1)))
}

fn scalar(text: &str, quoted: bool) -> String {
    let is_simple = text.chars().all(|c| c.is_ascii_alphanumeric() || "./_-".contains(c));
    let is_string =
        Document::parse(text).is_ok_and(|document| document.root().as_str() == Some(text));
    if !quoted && is_simple && is_string {
        text.to_owned()
    } else {
        serde_json::Value::from(text).to_string()
    }
}
