//! One line on a terminal that says how far the reading has come.

use std::cell::Cell;
use std::io::{self, IsTerminal};

use crate::output;
use crate::report::count;

/// Wipes its line when dropped.
#[derive(Default)]
pub struct Progress {
    objects: Cell<usize>,
    width: Cell<usize>,
}

impl Progress {
    pub fn add(&self, objects: usize, plural: &str) {
        self.objects.set(self.objects.get() + objects);
        if io::stderr().is_terminal() {
            let so_far = count(self.objects.get(), "object");
            self.show(&format!("Reading the cluster: {so_far}, now {plural}"));
        }
    }

    fn show(&self, line: &str) {
        let width = self.width.replace(line.len());
        output::stderr(&format!("\r{line:width$}\r"));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.width.get() > 0 {
            self.show("");
        }
    }
}
