//! Replaces each resource of a product by the plain objects that it stands for.

use portwarden_manifest::Object;
use portwarden_product::{Assumptions, Documents, Expansion};

use crate::products;

/// Whether [`expand`] makes other objects of this one.
pub fn is_expanded(object: &Object) -> bool {
    products::running(object.api_version(), object.kind()).is_some()
}

/// Renders the resources of every product, and reviews every release of a chart that we know.
/// ConfigMaps and Secrets are looked up among the other objects.
pub fn expand<'a>(
    objects: impl IntoIterator<Item = &'a Object>,
    assumptions: &Assumptions,
) -> Expansion {
    let objects: Vec<_> = objects.into_iter().collect();
    let mut expansion = Expansion::new(objects.iter().copied().cloned().collect(), assumptions);
    let concerned: Vec<_> = products::all()
        .filter(|table| objects.iter().any(|object| table.expands(object)))
        .collect();
    if !concerned.is_empty() {
        let documents = Documents::new(&objects, assumptions);
        for table in concerned {
            (table.new)(assumptions).expand(&documents, &mut expansion);
        }
        expansion.wanted = documents.into_unknown();
    }
    expansion
}
