//! JUnit XML: a test case for each finding, and a skipped one for each thing that was not checked.

use portwarden_model::Severity;

use super::inert::markup;
use super::{Entry, Report};

pub fn document(report: &Report<'_>, fails: impl Fn(Severity) -> bool) -> String {
    let findings = report.findings.iter().map(|entry| finding(entry, fails(entry.severity)));
    let skipped = report.unchecked.iter().map(|unchecked| {
        case(
            "not-checked",
            &unchecked.to_string(),
            "",
            &format!("<skipped message=\"{}\"/>", markup(&unchecked.reason)),
        )
    });
    let mut cases: Vec<String> = findings.chain(skipped).collect();
    if report.findings.is_empty() {
        // Some systems take a report with no test for a failure.
        let summary = format!(
            "<system-out>{}</system-out>",
            markup(report.summary.sentences(report.unchecked).trim_end())
        );
        cases.push(case("portwarden", "no faults", "", &summary));
    }
    let failures = report.findings.iter().filter(|entry| fails(entry.severity)).count();
    let totals = format!(
        "name=\"portwarden\" tests=\"{}\" failures=\"{failures}\" errors=\"0\"",
        cases.len()
    );
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite {totals} skipped=\"{}\">\n{}  </testsuite>\n</testsuites>\n",
        report.unchecked.len(),
        cases.concat(),
    )
}

fn finding(entry: &Entry<'_>, fails: bool) -> String {
    let details = markup(&entry.details());
    let body = if fails {
        format!(
            "<failure type=\"{}\" message=\"{}\">{details}</failure>",
            entry.severity,
            markup(entry.message)
        )
    } else {
        format!("<system-out>{details}</system-out>")
    };
    match entry.primary() {
        Some(place) => {
            let attributes = format!(" file=\"{}\" line=\"{}\"", markup(place.file), place.line);
            case(entry.rule, &format!("{place}: {}", entry.message), &attributes, &body)
        }
        None => case(entry.rule, entry.message, "", &body),
    }
}

fn case(class: &str, name: &str, attributes: &str, body: &str) -> String {
    format!(
        "    <testcase classname=\"{class}\" name=\"{}\"{attributes}>\n      {body}\n    </testcase>\n",
        markup(name)
    )
}
