use std::io::{Seek, Write};
use std::process::{Child, Command, Output};

use anyhow::{Result, ensure};

/// A command that runs the `portwarden` binary under test.
pub fn portwarden<'a>(args: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = Command::new(variable("PORTWARDEN_BINARY"));
    command.args(args).env("NO_COLOR", "1");
    command
}

/// A variable that `cargo xtask` sets for the tests.
pub(crate) fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| {
        panic!("{name} is not set: use `cargo xtask test` or `cargo xtask e2e`")
    })
}

/// Short ways to run a [`Command`].
pub trait Run {
    /// Gives it this text on standard input.
    fn input(&mut self, text: &str) -> &mut Self;

    /// Its standard output; or, if it fails, an error with all that it printed.
    fn try_read(&mut self) -> Result<String>;

    /// Its standard output. Panics if it fails.
    #[track_caller]
    fn read(&mut self) -> String {
        match self.try_read() {
            Ok(output) => output,
            Err(error) => panic!("{error:#}"),
        }
    }

    /// Starts it, and kills it when the result is dropped.
    fn background(&mut self) -> Background;
}

impl Run for Command {
    fn input(&mut self, text: &str) -> &mut Self {
        let mut file = tempfile::tempfile().expect("a temporary file");
        file.write_all(text.as_bytes())
            .and_then(|()| file.rewind())
            .expect("room in a temporary file");
        self.stdin(file)
    }

    fn try_read(&mut self) -> Result<String> {
        let Output { status, stdout, stderr } = self.output()?;
        let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
        ensure!(status.success(), "{self:?} ended with {status}\n{stdout}{stderr}");
        Ok(stdout.into_owned())
    }

    fn background(&mut self) -> Background {
        Background(self.spawn().expect("the program to start"))
    }
}

/// A process that ends with the test.
#[must_use = "the process is killed when this is dropped"]
pub struct Background(pub Child);

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
