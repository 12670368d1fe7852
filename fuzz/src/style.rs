//! Writes documents in any of the ways that people and programs do.

use fastrand::Rng;
use serde_json::{Value, json};

pub(crate) fn write(documents: &[Value], rng: &mut Rng) -> Vec<u8> {
    let list = [json!({"apiVersion": "v1", "kind": "List", "items": documents})];
    let documents = if rng.u8(..6) == 0 { &list[..] } else { documents };
    let mut text = match rng.u8(..12) {
        0 => documents.iter().map(Value::to_string).collect(),
        1 => {
            documents.iter().map(|document| format!("{document:#}")).collect::<Vec<_>>().join("\n")
        }
        _ => documents.iter().map(|document| Yaml::document(document, rng)).collect(),
    };
    if rng.u8(..10) == 0 {
        text = text.replace('\n', "\r\n");
    }
    match rng.u8(..30) {
        0 => format!("\u{feff}{text}").into(),
        1 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => text.into(),
    }
}

struct Yaml<'a> {
    rng: &'a mut Rng,
    /// One choice in this many is not the plainest.
    rarity: u8,
    anchored: Vec<&'a Value>,
}

impl<'a> Yaml<'a> {
    fn document(value: &'a Value, rng: &'a mut Rng) -> String {
        let rarity = 2 << rng.u8(..6);
        format!("---\n{}\n", Self { rng, rarity, anchored: Vec::new() }.value(value, Some(0)))
    }

    fn sometimes(&mut self) -> bool {
        self.rng.u8(..self.rarity) == 0
    }

    /// What follows a key's colon or an item's dash. In flow style there is no `indent`.
    fn value(&mut self, value: &'a Value, indent: Option<usize>) -> String {
        match self.anchored.iter().position(|earlier| *earlier == value) {
            Some(index) if value.is_object() && self.rng.bool() => format!(" {{<<: *a{index} }}"),
            Some(index) => format!(" *a{index} "),
            None if self.sometimes() => {
                let text = self.bare(value, indent);
                self.anchored.push(value);
                format!(" &a{}{text}", self.anchored.len() - 1)
            }
            None => self.bare(value, indent),
        }
    }

    fn bare(&mut self, value: &'a Value, indent: Option<usize>) -> String {
        let indent = indent.filter(|_| !self.sometimes());
        let inner = indent.map(|indent| indent + self.rng.usize(2..5));
        let (parts, brackets): (Vec<_>, _) = match value {
            Value::Array(items) => (items.iter().map(|it| self.item(it, inner)).collect(), "[]"),
            Value::Object(fields) => {
                let mut fields: Vec<_> = fields.iter().collect();
                self.rng.shuffle(&mut fields);
                (fields.into_iter().map(|(key, it)| self.entry(key, it, inner)).collect(), "{}")
            }
            Value::String(text) => return format!(" {}", self.string(text, indent)),
            Value::Number(number) if number.is_i64() && self.sometimes() => {
                return format!(" !!int {number}");
            }
            scalar => return format!(" {scalar}"),
        };
        let Some(indent) = indent.filter(|_| !parts.is_empty()) else {
            let (open, close) = brackets.split_at(1);
            return format!(" {open}{}{close}", parts.join(", "));
        };
        let margin = " ".repeat(indent);
        let comment = if self.sometimes() { "\n# 8080 é" } else { "" };
        parts.iter().flat_map(|part| [comment, "\n", &margin, part]).collect()
    }

    fn item(&mut self, value: &'a Value, inner: Option<usize>) -> String {
        let text = self.value(value, inner);
        if inner.is_some() { format!("-{text}") } else { text }
    }

    fn entry(&mut self, key: &str, value: &'a Value, inner: Option<usize>) -> String {
        let key = self.string(key, None);
        let lead = match self.sometimes().then(|| self.rng.u8(..8)) {
            Some(0) => "&key ",
            Some(1) => "!!str ",
            Some(2) if inner.is_none() => "? ",
            _ => "",
        };
        format!("{lead}{key}:{}", self.value(value, inner))
    }

    fn string(&mut self, text: &str, indent: Option<usize>) -> String {
        let is_printable = |line: &str| line.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"./_-".contains(&byte))
            && !["y", "n", "yes", "no", "on", "off", "true", "false", "null"]
                .contains(&text.to_ascii_lowercase().as_str());
        let fits_block = text.starts_with(|c: char| c.is_ascii_graphic())
            && !text.ends_with("\n\n")
            && text.split('\n').all(is_printable);
        match indent {
            _ if is_word && !self.sometimes() => text.to_owned(),
            Some(indent) if fits_block && (text.contains('\n') || self.sometimes()) => {
                let margin = " ".repeat(indent + 1);
                let lines = text.lines().flat_map(|line| ["\n", &margin, line]);
                [if text.ends_with('\n') { "|" } else { "|-" }].into_iter().chain(lines).collect()
            }
            _ if is_printable(text) && self.rng.bool() => format!("'{}'", text.replace('\'', "''")),
            _ if self.sometimes() && !text.contains(|c: char| c.is_control()) => {
                json!(text).to_string().replace('8', "\\x38")
            }
            _ => json!(text).to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use portwarden_manifest::Source;
    use portwarden_model::SourceId;

    use super::*;

    fn objects(bytes: &[u8]) -> Vec<Value> {
        let contents = Source::decode(SourceId(0), "", bytes).unwrap().read();
        assert_eq!(contents.errors, [], "{}", String::from_utf8_lossy(bytes));
        contents.objects.iter().map(|object| object.root().to_json()).collect()
    }

    #[test]
    fn every_style_reads_back_as_the_same_objects() {
        let rng = &mut Rng::with_seed(0);
        for seed in crate::files("crates/check/tests/cases") {
            let documents = objects(&seed);
            for text in (0..3).map(|_| write(&documents, rng)) {
                assert_eq!(objects(&text), documents, "{}", String::from_utf8_lossy(&text));
            }
        }
    }
}
