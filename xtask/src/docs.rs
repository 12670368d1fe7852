//! `cargo xtask docs`: has the tests that compare generated files write them instead.

use anyhow::Result;

use crate::cargo::cargo;
use crate::shell::Run;

pub fn rewrite() -> Result<()> {
    cargo(["test", "--workspace", "--tests", "--quiet", "_is_current"])
        .env("UPDATE_DOCS", "1")
        .run()
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use portwarden_manual::{Kind, Page};

    #[test]
    fn the_manual_names_only_tasks_and_options_that_exist() {
        let blocks = Page::all().into_iter().flat_map(|page| page.blocks);
        let mut seen = 0;
        for block in blocks.filter(|block| block.kind() != Kind::NotRun) {
            for step in block.steps().iter().filter(|step| step.builds()) {
                let words = step.words().split_whitespace().skip_while(|&word| word != "xtask");
                let words: Vec<_> = words.filter(|word| !word.contains(['[', '\\'])).collect();
                if let Some(Err(error)) = words.first().map(|_| crate::Task::try_parse_from(&words))
                {
                    assert!(
                        !error.use_stderr(),
                        "{}: write `{}` with real options and values; words in [brackets] are passed over: {error}",
                        block.place(),
                        step.words()
                    );
                }
                seen += words.len();
            }
        }
        assert!(seen > 0);
    }
}
