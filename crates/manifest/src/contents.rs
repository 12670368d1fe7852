//! Sorts documents into objects and the rest.

use std::sync::Arc;

use crate::object::{Type, type_of};
use crate::{Document, Node, Object, ParseError};

/// What a source holds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Contents {
    /// In the order written, with lists flattened.
    pub objects: Vec<Object>,
    /// Documents and list items that lack `apiVersion` or `kind`. Empty documents are left out.
    pub others: Vec<Document>,
    /// Documents that cannot be read.
    pub errors: Vec<ParseError>,
}

impl FromIterator<Contents> for Contents {
    fn from_iter<I: IntoIterator<Item = Contents>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), |mut all, part| {
            all.objects.extend(part.objects);
            all.others.extend(part.others);
            all.errors.extend(part.errors);
            all
        })
    }
}

impl Contents {
    pub(crate) fn add(&mut self, document: &Document, helm_source: Option<&str>) {
        self.add_as(document, type_of(document.root()), helm_source);
    }

    fn add_as(
        &mut self,
        document: &Document,
        (api_version, kind): Type<'_>,
        helm_source: Option<&str>,
    ) {
        let items = document.root().get("items");
        // To kubectl, whatever has `items` is a list.
        if !kind.is_empty() && (items.is_sequence() || kind == "List") {
            for root in items.items().filter_map(Node::slot) {
                let item = Document { tree: Arc::clone(&document.tree), root };
                let item_type = match type_of(item.root()) {
                    ("", "") if item.root().is_mapping() => {
                        (api_version, kind.strip_suffix("List").unwrap_or(kind))
                    }
                    own => own,
                };
                self.add_as(&item, item_type, helm_source);
            }
        } else if kind.is_empty() || api_version.is_empty() {
            self.others.push(document.clone());
        } else {
            self.objects.push(Object::new(document, (api_version, kind), helm_source));
        }
    }
}
