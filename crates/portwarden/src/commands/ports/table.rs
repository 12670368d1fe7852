//! The ports as columns of text.

use super::listing::Listing;
use super::row::Row;
use crate::report::{columns, inert};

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
    columns(Row::HEADINGS, rows.iter().map(cells))
}
