//! Standard output and standard error. Use these, as `println!` panics when the reader has gone.

use std::io::{self, ErrorKind, Write};

use anyhow::Context;

/// Prints a report. Colours are dropped unless a terminal wants them (see `NO_COLOR`).
pub fn stdout(text: &str) -> anyhow::Result<()> {
    write(anstream::stdout().lock(), text)
}

/// Prints data, byte for byte.
pub fn data(text: &str) -> anyhow::Result<()> {
    write(io::stdout().lock(), text)
}

/// Prints a remark or an error.
pub fn stderr(text: &str) {
    // There is nowhere left to report a failure.
    let _ = write(anstream::stderr().lock(), text);
}

/// A closed pipe, as with `| head`, is no error and leaves the exit status as it would have been.
fn write(mut stream: impl Write, text: &str) -> anyhow::Result<()> {
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}
