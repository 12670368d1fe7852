//! Runs the user's helm and kubectl.

use std::fmt;
use std::io::ErrorKind;
use std::process::{Command, Stdio};

/// Why a chart or kustomization was not rendered.
pub enum Failure {
    /// The program of this name is not installed.
    NoProgram(String),
    Other(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoProgram(program) => write!(f, "{program} is not on the PATH"),
            Self::Other(reason) => f.write_str(reason),
        }
    }
}

/// The program's output, or why there is none. Its own message is left out, since it can quote a Secret.
pub fn output(command: &mut Command, title: &str) -> Result<Vec<u8>, Failure> {
    let program = command.get_program().to_string_lossy().into_owned();
    match command.stdin(Stdio::null()).stderr(Stdio::null()).output() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(_) => Err(Failure::Other(format!("`{title}` fails; run it to see why"))),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(Failure::NoProgram(program)),
        Err(error) => Err(Failure::Other(format!("{program} cannot be started: {error}"))),
    }
}
