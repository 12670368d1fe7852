//! Files that tests make from the code. Such a test's name ends in `_is_current`, by which `cargo xtask docs` finds it.

use std::{env, fs};

use crate::path;

const BEGIN: &str = "<!-- Generated: `cargo xtask docs` rewrites all that follows. -->\n";

/// Fails unless the file holds this text. With `UPDATE_DOCS` set, writes it.
#[track_caller]
pub fn file(name: &str, wanted: &str) {
    if fs::read_to_string(path(name)).is_ok_and(|text| text == wanted) {
        return;
    }
    assert!(env::var_os("UPDATE_DOCS").is_some(), "{name} is stale: run `cargo xtask docs`");
    fs::write(path(name), wanted).unwrap();
}

/// The same, for the end of a page whose beginning is not generated.
#[track_caller]
pub fn part(page: &str, wanted: &str) {
    let text = fs::read_to_string(path(page)).unwrap();
    let (written, _) = text.split_once(BEGIN).unwrap_or_else(|| panic!("{page} lacks {BEGIN}"));
    file(page, &format!("{written}{BEGIN}\n{}", wanted.trim_start()));
}
