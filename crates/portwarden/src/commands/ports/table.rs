//! The ports as columns of text.

use std::fmt::Write;

use super::listing::{Listing, Row};
use crate::report::inert;

pub fn render(listings: &[Listing<'_>]) -> String {
    let listings: Vec<_> = listings.iter().filter(|listing| !listing.rows.is_empty()).collect();
    let tables = listings.iter().map(|listing| match listing.cluster {
        "" => table(&listing.rows),
        name => format!("Cluster {}\n{}", inert::line(name), table(&listing.rows)),
    });
    if listings.is_empty() {
        "No ports.\n".to_owned()
    } else {
        tables.collect::<Vec<_>>().join("\n")
    }
}

fn table(rows: &[Row<'_>]) -> String {
    let cells = |row: &Row<'_>| {
        let mut cells = row.cells().map(|cell| inert::line(&cell).into_owned());
        if !row.clashes.is_empty() {
            cells[0].push_str(" CLASH");
        }
        cells
    };
    let lines: Vec<_> =
        [Row::HEADINGS.map(str::to_uppercase)].into_iter().chain(rows.iter().map(cells)).collect();
    let width = |column: usize| {
        lines.iter().map(|line| line[column].chars().count()).max().unwrap_or_default()
    };
    let widths: [usize; 7] = std::array::from_fn(|column| width(column).min(80));
    let mut text = String::new();
    for line in &lines {
        for (cell, width) in line.iter().zip(widths) {
            let _ = write!(text, "{cell:width$}  ");
        }
        text.truncate(text.trim_end().len());
        text.push('\n');
    }
    text
}
