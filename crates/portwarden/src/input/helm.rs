//! Helm charts, and the templates behind Helm's output.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use portwarden_manifest::Document;

use super::path::{directory_of, normalize};
use super::tool;

pub const CHART_FILE: &str = "Chart.yaml";

const SOURCE_COMMENT: &str = "# Source: ";

/// Runs `helm template` on a `Chart.yaml`'s directory or on a packaged chart.
pub fn render(chart: &Path, values: &[PathBuf]) -> Result<Vec<u8>, tool::Failure> {
    let is_packaged = !chart.ends_with(CHART_FILE);
    if !is_packaged && is_library(chart) {
        return Ok(Vec::new());
    }
    let mut helm = Command::new("helm");
    helm.args(["template", "--skip-tests"]);
    for file in values {
        helm.arg("--values").arg(file);
    }
    // With `./` in front, no path passes for a flag or a repository.
    helm.arg(Path::new(".").join(if is_packaged { chart } else { directory_of(chart) }));
    tool::output(&mut helm, "helm template")
}

fn is_library(chart: &Path) -> bool {
    let document = std::fs::read_to_string(chart).ok().and_then(|text| Document::parse(&text).ok());
    document.is_some_and(|document| document.root().get("type").as_str() == Some("library"))
}

/// What each template rendered to; `None` unless the whole of `output` comes from Helm.
pub fn split(output: &[u8]) -> Option<BTreeMap<&str, String>> {
    let mut templates = BTreeMap::<_, String>::new();
    let mut lines = str::from_utf8(output).ok()?.split_inclusive('\n').peekable();
    let mut current = None;
    while let Some(line) = lines.next() {
        let comment =
            lines.next_if(|next| line.trim_end() == "---" && next.starts_with(SOURCE_COMMENT));
        if let Some(template) = comment.and_then(|comment| comment.strip_prefix(SOURCE_COMMENT)) {
            let text = templates.entry(template.trim()).or_default();
            if !text.is_empty() {
                text.push_str(line);
            }
            current = Some(text);
        } else if line.trim_end() == "---" {
            // What follows has no `# Source:`, so it is no template's.
            return None;
        } else {
            current.as_mut()?.push_str(line);
        }
    }
    Some(templates).filter(|templates| !templates.is_empty())
}

/// A template's path. Helm's name for it begins with the chart's name in place of its directory.
pub fn template_path(chart: &Path, template: &str) -> PathBuf {
    match template.split_once('/') {
        Some((_, inside)) if chart.ends_with(CHART_FILE) => {
            normalize(&directory_of(chart).join(inside))
        }
        _ => chart.join(template),
    }
}

#[cfg(test)]
mod tests {
    portwarden_fuzz::targets!(helm_output);

    fn helm_output() -> portwarden_fuzz::Target {
        let seed = "---\n# Source: a/templates/b.yaml\nkind: A\n---\n# Source: a/templates/b.yaml\nkind: B\n";
        portwarden_fuzz::Target::bytes([seed], |output| {
            let lines = |text: &str| text.lines().filter(|line| line.starts_with("kind")).count();
            let kept: usize = super::split(output)?.values().map(|text| lines(text)).sum();
            assert_eq!(kept, lines(str::from_utf8(output).unwrap()));
            Some(kept)
        })
    }
}
