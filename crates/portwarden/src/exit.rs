//! The exit status.

/// How a command ended. A command that returns an error ends as [`Exit::CouldNotRun`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Exit {
    /// All is well.
    Fine = 0,
    /// There are findings, or a resource was refused.
    Findings = 1,
    /// Bad arguments or input, or a failure of Portwarden's own.
    CouldNotRun = 2,
}
