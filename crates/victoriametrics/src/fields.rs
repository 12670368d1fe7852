//! Tests the manual and the code against one list of supported fields: the specs' schemas.

mod coverage;
mod table;

use serde_json::Value;

/// A place in a schema whose references lead into `root`.
#[derive(Clone, Copy)]
struct Place<'a> {
    root: &'a Value,
    schema: &'a Value,
    /// The name of its type, if it was reached by reference.
    name: &'a str,
}

impl<'a> Place<'a> {
    fn of(root: &'a Value) -> Self {
        Self { root, schema: root, name: "" }
    }

    /// Looks through references and options.
    fn enter(self, schema: &'a Value) -> Self {
        let choices = schema["anyOf"].as_array().or(schema["allOf"].as_array());
        match (schema["$ref"].as_str(), choices.and_then(|choices| choices.first())) {
            (Some(reference), _) => {
                let name = reference.rsplit('/').next().unwrap();
                Self { schema: &self.root["$defs"][name], name, ..self }
            }
            (None, Some(first)) => self.enter(first),
            (None, None) => Self { schema, name: "", ..self },
        }
    }

    fn item(self) -> Option<Self> {
        self.schema.get("items").map(|item| self.enter(item))
    }

    /// Kubernetes' own types are supported whole, and count as having no fields.
    fn fields(self) -> Vec<(&'a str, Self)> {
        let fields =
            self.schema["properties"].as_object().filter(|_| !self.name.starts_with("io.k8s"));
        fields
            .into_iter()
            .flatten()
            .map(|(name, schema)| (name.as_str(), self.enter(schema)))
            .collect()
    }
}
