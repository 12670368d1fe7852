//! Workflow commands, which GitHub Actions shows as annotations.

use std::fmt::Write;

use super::{Report, entries, inert};
use crate::input::Input;

pub fn commands(report: &Report, input: &Input) -> String {
    let mut text = String::new();
    for entry in entries(&report.raised, input) {
        let mut properties = format!("title={}", property(entry.rule));
        if let Some(place) = entry.primary() {
            let _ = write!(properties, ",file={}", property(place.file));
            if !place.rendered {
                let _ = write!(properties, ",line={},col={}", place.line, place.column);
            }
        }
        let _ = writeln!(text, "::{} {properties}::{}", entry.severity, data(&entry.details()));
    }
    for unchecked in &report.unchecked {
        let message = format!("{unchecked}: {}", inert::line(&unchecked.reason));
        let _ = writeln!(text, "::notice title=not checked::{}", data(&message));
    }
    // The runner also obeys its older `##[command]` form, anywhere in a line.
    text + &report.summary.sentences(&report.unchecked).replace("##[", "## [")
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(&inert::line(text)).replace(':', "%3A").replace(',', "%2C")
}
