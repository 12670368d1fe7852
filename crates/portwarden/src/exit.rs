//! The exit status.

use std::process::ExitCode;

/// How a command ended. A command that returns an error ends as [`Exit::CouldNotRun`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Exit {
    /// 0: all is well.
    Fine,
    /// 1: there are findings, or a resource was refused.
    Findings,
    /// 2: bad arguments or input, or a failure of Portwarden's own.
    CouldNotRun,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        match exit {
            Exit::Fine => Self::SUCCESS,
            Exit::Findings => Self::from(1),
            Exit::CouldNotRun => Self::from(2),
        }
    }
}
