use std::fs;

use anyhow::{Result, bail, ensure};

use crate::{Step, path};

const ADVICE: &str = "Do one of these (docs/contributing.md, \"Examples in the manual\"):
  - fence commands as `sh`, or as `console` with `$ ` before each and its output after, and a test will run them;
  - fence whole objects as `yaml`, a portwarden.toml as `toml`, and a diagram or bare output as `text` or `json`;
  - if a test of yours runs it, put `<!-- Run by: PATH/OF/TEST.rs -->` on the line above the fence;
  - if no test can, put `<!-- Not run: REASON -->` there.";

/// A fenced block.
#[derive(Debug)]
pub struct Block {
    /// Its page's path in the repository.
    pub page: String,
    /// The line of its fence.
    pub line: usize,
    /// The heading of the first or second level above it.
    pub section: String,
    /// The word after its fence.
    pub language: String,
    /// What it holds.
    pub text: String,
    /// The comment that stands right above it, or else the one above the page's title.
    pub(crate) comment: String,
    pub(crate) is_read_by_a_command: bool,
}

/// What a block is, and so how it is tested.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Commands that need only the binary.
    Commands,
    /// Commands for the test cluster, which also brings kubectl and Helm.
    ClusterCommands,
    /// Kubernetes objects.
    Objects,
    /// Other YAML, which its page's commands read.
    Input,
    /// A `portwarden.toml`.
    Config,
    /// A diagram, or a sample of output.
    Illustration,
    /// Marked as having a test of its own.
    RunElsewhere,
    /// Marked as impossible to test.
    NotRun,
}

impl Block {
    /// `PAGE:LINE`
    pub fn place(&self) -> String {
        format!("{}:{}", self.page, self.line)
    }

    /// Panics for a block that no test would cover.
    pub fn kind(&self) -> Kind {
        self.try_kind().unwrap_or_else(|why| {
            panic!("{}: no test covers this example: {why}.\n{ADVICE}", self.place())
        })
    }

    fn try_kind(&self) -> Result<Kind> {
        if self.comment.starts_with("Not run: ") {
            return Ok(Kind::NotRun);
        }
        if let Some(test) = self.comment.strip_prefix("Run by: ") {
            let code = fs::read_to_string(path(test)).unwrap_or_default();
            ensure!(
                code.contains(&format!("{}\"", self.page)) || code.contains(&self.text),
                "{test} must exist, and read \"{}\" or hold the same text",
                self.page
            );
            return Ok(Kind::RunElsewhere);
        }
        let has_line = |start: &str| self.text.lines().any(|line| line.starts_with(start));
        Ok(match &*self.language {
            "console" if !self.text.starts_with("$ ") => bail!("a session begins with `$ `"),
            "sh" | "console" if self.steps().iter().any(Step::needs_a_cluster) => {
                Kind::ClusterCommands
            }
            "sh" | "console" => Kind::Commands,
            "yaml" if has_line("apiVersion:") => Kind::Objects,
            "yaml" if self.is_read_by_a_command => Kind::Input,
            "yaml" => bail!("it is no whole object, and no command of its page reads it"),
            "toml" => Kind::Config,
            "text" | "json" => {
                let starts = ["$ ", "portwarden ", "kubectl ", "helm ", "cargo ", "apiVersion:"];
                ensure!(!starts.into_iter().any(has_line), "it holds a command or an object");
                Kind::Illustration
            }
            other => bail!("the language {other:?} is not known"),
        })
    }

    /// The commands of an `sh` or `console` block.
    pub fn steps(&self) -> Vec<Step> {
        match &*self.language {
            "sh" => Step::of_script(&self.text),
            "console" => Step::of_session(&self.text),
            _ => Vec::new(),
        }
    }

    /// The name that a first line such as `# store.yaml` gives it, by which the page's commands find it.
    pub fn file_name(&self) -> Option<&str> {
        let name = self.text.lines().next()?.strip_prefix("# ")?;
        (name.contains('.') && !name.contains(' ')).then_some(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Page;

    fn kinds(markdown: &str) -> Vec<Option<Kind>> {
        let page = Page::parse("page.md", markdown);
        page.blocks.iter().map(|block| block.try_kind().ok()).collect()
    }

    #[test]
    fn every_example_has_a_test_or_says_why_not() {
        let blocks = Page::all().into_iter().flat_map(|page| page.blocks);
        let uncovered: Vec<_> = blocks
            .filter_map(|block| Some(format!("{}: {}", block.place(), block.try_kind().err()?)))
            .collect();
        assert!(uncovered.is_empty(), "no test covers\n{}\n{ADVICE}", uncovered.join("\n"));
    }

    #[test]
    fn a_block_that_no_test_would_run_is_refused() {
        for markdown in [
            "```\nanything\n```",
            "    indented",
            "```bash\nportwarden check\n```",
            "```text\n$ portwarden check\n```",
            "```text\napiVersion: v1\n```",
            "```yaml\nconfig: {}\n```",
            "```console\nportwarden check\n```",
            "<!-- Not run: -->\n```bash\ntrue\n```",
            "<!-- Run by: absent.rs -->\n```sh\ntrue\n```",
            "<!-- Run by: LICENSE -->\n```sh\nportwarden\n```",
        ] {
            assert_eq!(kinds(markdown), [None], "{markdown}");
        }
    }

    #[test]
    fn a_mark_covers_one_block_or_from_above_the_title_all() {
        let (mark, block) = ("<!-- Not run: too slow -->\n", "```sh\nkubectl version\n```\n");
        assert_eq!(
            kinds(&format!("# Title\n{mark}{block}{block}")),
            [Some(Kind::NotRun), Some(Kind::ClusterCommands)]
        );
        assert_eq!(
            kinds(&format!("# Title\n{mark}\nText.\n{block}")),
            [Some(Kind::ClusterCommands)]
        );
        assert_eq!(
            kinds(&format!("{mark}# Title\n{block}{block}")),
            [Some(Kind::NotRun), Some(Kind::NotRun)]
        );
    }
}
