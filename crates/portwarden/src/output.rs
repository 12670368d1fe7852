//! Standard output and standard error. Use these, as `println!` panics when the reader has gone.

use std::io::{self, ErrorKind, Write};

use annotate_snippets::{Group, Level, Renderer};
use anyhow::Context;

use crate::report::inert;

/// Prints a report. Colours are dropped unless a terminal wants them (see `NO_COLOR`).
pub fn stdout(text: &str) -> anyhow::Result<()> {
    write(anstream::stdout().lock(), text.as_bytes())
}

/// Prints data, byte for byte.
pub fn data(data: &(impl AsRef<[u8]> + ?Sized)) -> anyhow::Result<()> {
    write(io::stdout().lock(), data.as_ref())
}

/// Prints a remark or an error.
pub fn stderr(text: &str) {
    // There is nowhere left to report a failure.
    let _ = write(anstream::stderr().lock(), text.as_bytes());
}

pub fn note(message: &str) {
    remark(Level::NOTE, message);
}

pub fn error(message: &str) {
    remark(Level::ERROR, message);
}

fn remark(level: Level<'_>, message: &str) {
    let title = level.secondary_title(inert::line(message));
    stderr(&(Renderer::styled().render(&[Group::with_title(title)]) + "\n"));
}

/// A closed pipe, as with `| head`, is no error and leaves the exit status as it would have been.
fn write(mut stream: impl Write, bytes: &[u8]) -> anyhow::Result<()> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}
