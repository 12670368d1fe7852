use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::{Block, Page, Step, path};

const ADVICE: &str =
    "A command in an `sh` block must exit with 0, or with 1 if its comment begins `# exits 1`.
One in a `console` block must print what follows it, where `...` matches any text.
Put a file that it needs in manual/project/, or in a block of the page whose first line is `# NAME`.
If no test can run it, put `<!-- Not run: REASON -->` on the line above the fence.";

/// Runs one page's commands as a reader would, in a temporary home directory and project.
///
/// The project is a copy of `manual/project`, which has the files that the pages assume, and of the page's
/// own [named blocks](Block::file_name). No cluster is reachable until a kubeconfig is written to `~/.kube/config`.
pub struct Reader {
    home: TempDir,
    search_path: OsString,
    namespace: String,
}

impl Reader {
    /// A reader who has not installed Portwarden yet.
    pub fn of(page: &Page) -> Self {
        let home = TempDir::new().unwrap();
        let rest = env::var_os("PATH").unwrap();
        let programs = [home.path().join(".local/bin")].into_iter().chain(env::split_paths(&rest));
        let search_path = env::join_paths(programs).unwrap();
        let reader = Self { home, search_path, namespace: "shop".to_owned() };

        let sources = ["manual/project", "manual/chart", "examples", "deploy"].map(path);
        let copied = Command::new("cp").arg("-R").args(sources).arg(reader.home()).status();
        assert!(copied.unwrap().success());
        // `portwarden check` does not follow these links, so checking the project needs no Helm.
        let linked = ["chart", "examples", "deploy"].map(|name| reader.home().join(name));
        for directory in linked.into_iter().chain([path("cluster")]) {
            symlink(&directory, reader.project().join(directory.file_name().unwrap())).unwrap();
        }
        for block in &page.blocks {
            if let Some(name) = block.file_name() {
                reader.write(&format!("project/{name}"), &block.text);
            }
        }
        reader
    }

    /// Puts this binary on `PATH`.
    #[must_use]
    pub fn with(self, binary: impl AsRef<Path>) -> Self {
        let directory = self.home().join(".local/bin");
        fs::create_dir_all(&directory).unwrap();
        symlink(binary, directory.join("portwarden")).unwrap();
        self
    }

    /// Substitutes this namespace for `shop`, the pages' example namespace.
    #[must_use]
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self }
    }

    /// The home directory.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// The working directory of the commands.
    pub fn project(&self) -> PathBuf {
        self.home().join("project")
    }

    /// Writes a file under the home directory.
    pub fn write(&self, name: &str, text: &str) {
        let file = self.home().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    /// A command in the project, with none of this process's settings but the choice of a test cluster.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.project()).env_clear();
        command.envs(env::vars().filter(|(name, _)| name.starts_with("TEST_CLUSTER")));
        command.env("HOME", self.home()).env("PATH", &self.search_path);
        command
    }

    /// Runs some shell, and returns its exit status and all that it printed.
    pub fn run(&self, script: &str) -> (Option<i32>, String) {
        let script = format!("set -eo pipefail; exec 2>&1\n{script}");
        let output = self.command("bash").args(["-c", &script]).output().unwrap();
        (output.status.code(), String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// The same, for what must succeed.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let (status, printed) = self.run(script);
        assert_eq!(status, Some(0), "{script}\n{printed}");
        printed
    }

    /// Runs a block's commands, each of which must end as the page says.
    #[track_caller]
    pub fn follow(&self, block: &Block) {
        for step in block.steps() {
            self.run_step(block, &step).unwrap_or_else(|error| panic!("{error}"));
        }
    }

    /// Runs one of a block's commands, unless it [builds](Step::builds).
    pub fn run_step(&self, block: &Block, step: &Step) -> Result<()> {
        if step.builds() {
            return Ok(());
        }
        let command = step.words();
        let (status, printed) = self.run(&command.replace("shop", &self.namespace));
        println!("$ {command}\n{printed}");
        ensure!(
            step.accepts(status, &printed.replace(&self.namespace, "shop")),
            "{}: `{command}` ended with {status:?} and printed:\n{printed}\n{ADVICE}",
            block.place()
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_must_end_as_the_page_says() {
        let reader = Reader::of(&Page::default());
        for (language, text, passes) in [
            ("sh", "test -f app.yaml", true),
            ("sh", "false | true", false),
            ("sh", "false  # exits 1", true),
            ("sh", "true  # exits 1", false),
            ("console", "$ echo one >&2\none", true),
            ("console", "$ echo one\ntwo", false),
        ] {
            let page = Page::parse("page.md", &format!("```{language}\n{text}\n```\n"));
            let block = &page.blocks[0];
            assert_eq!(reader.run_step(block, &block.steps()[0]).is_ok(), passes, "{text}");
        }
    }
}
