//! The manual's table of supported fields.

use std::fmt::Write;

use schemars::schema_for;

use super::Place;
use crate::{
    ParentKind,
    config::Kind,
    kinds::spec_schema,
    spec::{Common, Reloader, ResourceFields},
};

const HEAD: &str = "| In | Fields |\n|---|---|\n";

#[derive(Default)]
struct Table {
    /// The sets of fields that stand for themselves wherever all of them appear.
    groups: Vec<(&'static str, Vec<String>)>,
    /// The places that have each list of fields.
    rows: Vec<(Vec<String>, String)>,
}

impl Table {
    fn add(&mut self, title: String, place: Place) {
        let mut fields = place.fields();
        let mut cells = Vec::new();
        for (group, names) in &self.groups {
            if names.iter().all(|name| fields.iter().any(|(field, _)| field == name)) {
                fields.retain(|(field, _)| !names.iter().any(|name| name == field));
                cells.push(format!("*{group}*"));
            }
        }
        cells.extend(fields.iter().map(|(name, _)| format!("`{name}`")));
        let cells = cells.join(", ");
        match self.rows.iter_mut().find(|(_, known)| *known == cells) {
            Some((titles, _)) if titles.contains(&title) => {}
            Some((titles, _)) => titles.push(title),
            None => self.rows.push((vec![title.clone()], cells)),
        }
        for (name, field) in fields {
            let inner = field.item().unwrap_or(field);
            if !inner.fields().is_empty() {
                self.add(format!("`{name}`"), inner);
            }
        }
    }
}

fn table() -> String {
    let mut table = Table::default();
    let groups = [
        ("resource", schema_for!(ResourceFields)),
        ("program", schema_for!(Common)),
        ("reloader", schema_for!(Reloader)),
    ];
    for (group, schema) in &groups {
        let place = Place::of(schema.as_value());
        table.add(format!("*{group}*"), place);
        table
            .groups
            .push((group, place.fields().iter().map(|(name, _)| (*name).to_owned()).collect()));
    }
    let parents = ParentKind::ALL.iter().map(|kind| (kind.as_str(), spec_schema(*kind)));
    let children = Kind::ALL.iter().filter_map(|kind| Some((kind.as_str(), kind.spec_schema()?)));
    for (kind, schema) in parents.chain(children) {
        table.add(format!("**{kind}**"), Place::of(schema.as_value()));
    }
    table.rows.iter().fold(HEAD.to_owned(), |mut text, (titles, cells)| {
        writeln!(text, "| {} | {cells} |", titles.join(", ")).unwrap();
        text
    })
}

#[test]
fn the_table_of_supported_fields_is_current() {
    portwarden_manual::generated::part("docs/victoriametrics-fields.md", &table());
}
