const NEED_A_CLUSTER: [&str; 9] = [
    "takeover",
    "kubectl ",
    "helm ",
    "cluster/cluster ",
    " --cluster",
    "portwarden network",
    "portwarden nodes",
    "portwarden rollout",
    "portwarden why",
];

/// One command of a block. A line that ends in `\` or `|` continues on the next.
#[derive(Debug, PartialEq)]
pub struct Step {
    /// As written, with its comment.
    command: String,
    /// What a session says that it prints.
    output: Option<String>,
}

impl Step {
    pub(crate) fn of_script(text: &str) -> Vec<Self> {
        Self::parse(text, "", None)
    }

    pub(crate) fn of_session(text: &str) -> Vec<Self> {
        Self::parse(text, "$ ", Some(""))
    }

    fn parse(text: &str, prompt: &str, output: Option<&str>) -> Vec<Self> {
        let mut steps: Vec<Self> = Vec::new();
        for line in text.lines() {
            match (steps.last_mut(), line.strip_prefix(prompt)) {
                (Some(last), _) if last.command.ends_with(['\\', '|']) => {
                    last.command.extend(["\n", line]);
                }
                (_, Some(command)) if !command.is_empty() && !command.starts_with('#') => {
                    steps.push(Self { command: command.into(), output: output.map(String::from) });
                }
                (Some(Self { output: Some(output), .. }), _) => output.extend([line, "\n"]),
                _ => {}
            }
        }
        steps
    }

    /// The command without its comment.
    pub fn words(&self) -> &str {
        self.command.split_once(" # ").map_or(&*self.command, |(words, _)| words).trim_end()
    }

    /// Whether it runs cargo, which a test running under cargo cannot do.
    pub fn builds(&self) -> bool {
        self.words().split_whitespace().find(|word| !word.contains('=')) == Some("cargo")
    }

    /// Whether the page shows its output.
    pub fn is_shown(&self) -> bool {
        self.output.is_some()
    }

    pub(crate) fn needs_a_cluster(&self) -> bool {
        !self.builds() && NEED_A_CLUSTER.iter().any(|word| self.words().contains(word))
    }

    /// Whether it ended as the page says.
    pub(crate) fn accepts(&self, status: Option<i32>, printed: &str) -> bool {
        match &self.output {
            Some(output) => fits(output, printed),
            None => status == Some(self.command.contains("# exits 1").into()),
        }
    }
}

/// In the pattern, `...` matches any text.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once("...") else { return pattern == text };
    text.strip_prefix(start).is_some_and(|text| {
        (0..=text.len()).filter_map(|skipped| text.get(skipped..)).any(|text| fits(rest, text))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_continue_over_lines_and_keep_their_output() {
        let step = |command: &str, output: &str| Step {
            command: command.into(),
            output: Some(output.into()),
        };
        assert_eq!(
            Step::of_session("$ a |\n  b\none |\n\ntwo\n$ c"),
            [step("a |\n  b", "one |\n\ntwo\n"), step("c", "")]
        );
        assert_eq!(Step::of_script("a \\\n  b\n\n# why\nc").len(), 2);
    }

    #[test]
    fn dots_stand_for_any_text() {
        assert!(fits("a ... c\n...\n", "a b b c\nd\ne\n"));
        assert!(!fits("a ... c\n", "a b c\nd\n"));
        assert!(!fits("a ...", "b a "));
    }
}
