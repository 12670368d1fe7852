//! Runs the user's helm and kubectl.

use std::io::ErrorKind;
use std::process::{Command, Stdio};

/// Why a chart or kustomization was not rendered.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0} is not on the PATH")]
    NoProgram(String),
    #[error("{0}")]
    Other(String),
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
