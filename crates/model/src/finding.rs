use strum::{Display, IntoStaticStr};

use crate::{ObjectRef, Rule, Span};

/// How sure a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// The fault is inferred. Nothing is fixed, repaired or denied for it.
    Warning,
    /// The fault is certain.
    Error,
}

impl Severity {
    /// An error if the fault is certain, and else a warning.
    pub fn error_if(is_certain: bool) -> Self {
        if is_certain { Self::Error } else { Self::Warning }
    }

    /// The name used in reports.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// One cause of failure: what breaks, where, and what to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The rule that raised it.
    pub rule: Rule,
    /// How sure it is.
    pub severity: Severity,
    /// What breaks, in one line.
    pub message: String,
    /// Every port number that it is about, including numbers that are no valid port.
    pub ports: Vec<i64>,
    /// The places involved. The first is the one to change.
    pub locations: Vec<Location>,
    /// Consequences and background.
    pub notes: Vec<String>,
    /// What to do.
    pub help: String,
    /// Read through [`Self::fix`], which hides it while the finding is a warning.
    pub fix: Option<SealedFix>,
}

/// A [`Fix`] that cannot be read without its finding's severity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SealedFix {
    fix: Fix,
    /// The user asked for this change by name.
    is_requested: bool,
}

impl Finding {
    /// A finding with no details yet.
    pub fn new(rule: Rule, severity: Severity, message: impl Into<String>) -> Self {
        Self {
            rule,
            severity,
            message: message.into(),
            ports: Vec::new(),
            locations: Vec::new(),
            notes: Vec::new(),
            help: String::new(),
            fix: None,
        }
    }

    /// A finding that is certain.
    pub fn error(rule: Rule, message: impl Into<String>) -> Self {
        Self::new(rule, Severity::Error, message)
    }

    /// A finding that is inferred.
    pub fn warning(rule: Rule, message: impl Into<String>) -> Self {
        Self::new(rule, Severity::Warning, message)
    }

    /// Adds a port number, unless it is listed already.
    #[must_use]
    pub fn port(mut self, port: impl Into<i64>) -> Self {
        let port = port.into();
        if !self.ports.contains(&port) {
            self.ports.push(port);
        }
        self
    }

    /// Adds several port numbers, or one that may be absent.
    #[must_use]
    pub fn ports(self, ports: impl IntoIterator<Item: Into<i64>>) -> Self {
        ports.into_iter().fold(self, Self::port)
    }

    /// Adds a place.
    #[must_use]
    pub fn at(mut self, object: &ObjectRef, span: Option<Span>, label: impl Into<String>) -> Self {
        self.locations.push(Location { object: object.clone(), span, label: label.into() });
        self
    }

    /// Adds a note.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Adds several notes, or one that may be absent.
    #[must_use]
    pub fn notes(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes);
        self
    }

    /// Says what to do.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = help.into();
        self
    }

    /// The edits that may be made for it. A warning has none, unless the user asked for them.
    pub fn fix(&self) -> Option<&Fix> {
        let SealedFix { fix, is_requested } = self.fix.as_ref()?;
        (self.severity == Severity::Error || *is_requested).then_some(fix)
    }

    /// Sets or removes the fix. It counts only while the finding is an error.
    pub fn set_fix(&mut self, fix: Option<Fix>) {
        self.fix = fix.map(|fix| SealedFix { fix, is_requested: false });
    }

    /// Adds edits that an option asks for, whatever the severity.
    #[must_use]
    pub fn requested_fix(mut self, fix: Option<Fix>) -> Self {
        self.fix = fix.map(|fix| SealedFix { fix, is_requested: true });
        self
    }

    /// The places of its edits, for moving them from rendered text to its source.
    pub fn edited_spans_mut(&mut self) -> impl Iterator<Item = &mut Span> {
        self.fix.iter_mut().flat_map(|sealed| &mut sealed.fix.edits).map(|edit| {
            let (Edit::Replace { span, .. }
            | Edit::AddEntry { before_key: span, .. }
            | Edit::SwitchOff { at: span, .. }) = edit;
            span
        })
    }
}

/// A place that a finding points at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The object that holds the place.
    pub object: ObjectRef,
    /// Absent when the object came from the API server.
    pub span: Option<Span>,
    /// What is to be seen there.
    pub label: String,
}

/// Edits that repair a finding when they are all made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    /// The edits; they do not overlap.
    pub edits: Vec<Edit>,
}

/// A change to the user's text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Puts `new` in place of `old`, which stands within `span`.
    Replace {
        /// Where the value stands.
        span: Span,
        /// The text expected there; the edit is not made if it is missing.
        old: String,
        /// Its replacement.
        new: String,
    },
    /// Adds `key: value` to a mapping, in that mapping's style.
    AddEntry {
        /// A key of the mapping, before which the entry goes.
        before_key: Span,
        /// The new key.
        key: String,
        /// The new value, a string.
        value: String,
    },
    /// Adds an entry such as `a: {b: false}` to a mapping.
    SwitchOff {
        /// A key of the mapping, before which the entry goes; or the mapping itself, if it is empty.
        at: Span,
        /// The new key, and those nested in it.
        path: Vec<String>,
    },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_that_becomes_a_warning_loses_its_fix() {
        let mut finding = Finding::new(Rule::InvalidPort, Severity::Error, "");
        finding.set_fix(Some(Fix { edits: Vec::new() }));
        assert!(finding.fix().is_some());
        finding.severity = Severity::Warning;
        assert!(finding.fix().is_none());
    }
}
