//! The closing lines of a report.

use std::fmt::{self, Write};

use serde::Serialize;

use super::inert;
use crate::input::Unchecked;

/// How many places are named for one reason, and how many clusters; the JSON report has all.
const MAX_LISTED: usize = 10;

#[derive(Serialize)]
pub struct Summary {
    pub errors: usize,
    pub warnings: usize,
    pub fixable: usize,
    pub fixed: usize,
    pub ignored: usize,
    pub baselined: usize,
    /// Entries of the baseline that match no finding.
    pub stale_baseline: usize,
    pub objects: usize,
    /// A chart or a kustomization counts as one.
    pub files: usize,
    pub clusters: Vec<String>,
    /// The cluster that was read, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<String>,
}

/// Such as `1 error` or `2 errors`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few names, with control characters escaped.
pub fn list(names: &[String]) -> String {
    let shown =
        names.iter().take(MAX_LISTED).map(|name| inert::line(name)).collect::<Vec<_>>().join(", ");
    if names.len() > MAX_LISTED {
        format!("{shown} and {} more", names.len() - MAX_LISTED)
    } else {
        shown
    }
}

impl Summary {
    pub fn sentences(&self, unchecked: &[Unchecked]) -> String {
        let counted = |number: usize, noun: &str| (number > 0).then(|| count(number, noun));
        let found: Vec<_> = counted(self.errors, "error")
            .into_iter()
            .chain(counted(self.warnings, "warning"))
            .collect();
        let details = [
            (self.fixed, "fixed"),
            (self.fixable, "fixable with --fix"),
            (self.ignored, "ignored"),
            (self.baselined, "in the baseline"),
            (unchecked.len(), "not checked"),
        ];
        let details: Vec<_> = details
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, what)| format!("{number} {what}"))
            .collect();

        let mut text = String::new();
        if self.clusters.len() > 1 {
            let _ = writeln!(
                text,
                "Checked as {} separate clusters: {}.",
                self.clusters.len(),
                list(&self.clusters)
            );
        }
        if self.stale_baseline > 0 {
            let _ = writeln!(
                text,
                "The baseline lists {} no longer raised; --write-baseline updates it.",
                count(self.stale_baseline, "finding")
            );
        }
        let found = match (found.is_empty(), self.objects, unchecked) {
            (false, ..) => format!("Found {}", found.join(" and ")),
            (true, 0, _) => "Checked nothing".to_owned(),
            (true, _, []) => "Found no faults".to_owned(),
            (true, ..) => "Partly checked. Found no faults".to_owned(),
        };
        let scope = if let (Some(live), 0) = (&self.live, self.files) {
            format!("in {} of {}", count(self.objects, "object"), inert::line(live))
        } else if self.objects == 0 {
            "in an input with no Kubernetes objects".to_owned()
        } else {
            let over = self.live.as_ref().map(|live| format!(", laid over {}", inert::line(live)));
            let (objects, files) = (count(self.objects, "object"), count(self.files, "file"));
            format!("in {objects} from {files}{}", over.unwrap_or_default())
        };
        let details =
            if details.is_empty() { String::new() } else { format!(" ({})", details.join(", ")) };
        format!("{text}{found} {scope}{details}.\n")
    }
}

/// The unchecked places, under their reasons. They come sorted by reason.
pub fn unchecked_list(unchecked: &[Unchecked]) -> String {
    let mut text = String::new();
    for group in unchecked.chunk_by(|a, b| a.reason == b.reason) {
        let _ = writeln!(
            text,
            "Not checked: {}",
            inert::line(group.first().map_or("", |first| &first.reason))
        );
        for place in group.iter().take(MAX_LISTED) {
            let _ = writeln!(text, "  - {place}");
        }
        if group.len() > MAX_LISTED {
            let _ = writeln!(
                text,
                "  - and {} more, which `--format json` lists",
                group.len() - MAX_LISTED
            );
        }
    }
    text
}

/// The place alone, with control characters escaped.
impl fmt::Display for Unchecked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&inert::line(&self.file))?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))?;
        self.object.as_ref().map_or(Ok(()), |object| write!(f, " {}", inert::line(object)))?;
        match self.parts.as_slice() {
            [] => Ok(()),
            [part] => write!(f, " ({})", inert::line(part)),
            [part, rest @ ..] => write!(f, " ({} and {} more)", inert::line(part), rest.len()),
        }
    }
}
