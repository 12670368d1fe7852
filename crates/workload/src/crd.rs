//! The CustomResourceDefinition, from the derived schema.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
    ValidationRule,
};
use kube::CustomResourceExt;

use crate::Workload;

/// How many levels of the embedded Kubernetes types keep a description: down to a container's own fields.
const DESCRIBED_LEVELS: u8 = 4;

/// The definition of `workloads.portwarden.dev`.
pub fn custom_resource_definition() -> CustomResourceDefinition {
    let mut definition = Workload::crd();
    let schemas = definition.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut());
    for spec in schemas.filter_map(|schema| {
        schema.open_api_v3_schema.as_mut()?.properties.as_mut()?.get_mut("spec")
    }) {
        // Only the API server can refuse `kubectl scale` to the user's face.
        spec.x_kubernetes_validations = Some(vec![ValidationRule {
            rule: "self.mode != 'DaemonSet' || self.replicas == 1".into(),
            message: Some("a DaemonSet runs one pod on each node and takes no replicas".into()),
            ..ValidationRule::default()
        }]);
        accept_fractional_quantities(spec);
        for (name, field) in spec.properties.iter_mut().flatten() {
            if name == "template" || name == "volumeClaimTemplates" {
                children(field).for_each(|child| abridge(child, DESCRIBED_LEVELS));
            }
        }
    }
    definition
}

/// Cuts Kubernetes' descriptions down, since `kubectl apply` keeps a copy of the CRD in a 256 KiB annotation.
fn abridge(schema: &mut JSONSchemaProps, levels: u8) {
    schema.description =
        schema.description.take().filter(|_| levels > 0).map(|text| first_sentence(&text));
    children(schema).for_each(|child| abridge(child, levels.saturating_sub(1)));
}

fn first_sentence(text: &str) -> String {
    let line = text.lines().next().unwrap_or_default();
    line.split_once(". ").map_or_else(|| line.to_owned(), |(sentence, _)| format!("{sentence}."))
}

/// `cpu: 0.5` is fine in a pod, but neither an integer nor a string.
fn accept_fractional_quantities(schema: &mut JSONSchemaProps) {
    if let Some(JSONSchemaPropsOrBool::Schema(value)) = &mut schema.additional_properties
        && value.x_kubernetes_int_or_string == Some(true)
    {
        **value = JSONSchemaProps {
            x_kubernetes_preserve_unknown_fields: Some(true),
            ..JSONSchemaProps::default()
        };
    }
    children(schema).for_each(accept_fractional_quantities);
}

fn children(schema: &mut JSONSchemaProps) -> impl Iterator<Item = &mut JSONSchemaProps> {
    let item = match &mut schema.items {
        Some(JSONSchemaPropsOrArray::Schema(item)) => Some(&mut **item),
        _ => None,
    };
    schema.properties.iter_mut().flat_map(|properties| properties.values_mut()).chain(item)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undescribed(path: &str, schema: &mut JSONSchemaProps, found: &mut Vec<String>) {
        for (name, field) in schema.properties.iter_mut().flatten() {
            let path = format!("{path}.{name}");
            if field.description.is_none() {
                found.push(path.clone());
            }
            if name != "template" && name != "volumeClaimTemplates" {
                undescribed(&path, field, found);
            }
        }
        if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
            undescribed(path, item, found);
        }
    }

    #[test]
    fn fits_the_annotation_of_client_side_apply() {
        let size = serde_json::to_vec(&custom_resource_definition()).unwrap().len();
        assert!(size < 200 * 1024, "{size} bytes leave too little room to grow");
    }

    #[test]
    fn every_field_of_ours_has_a_description() {
        let version = custom_resource_definition().spec.versions.remove(0);
        let mut found = Vec::new();
        undescribed("", &mut version.schema.unwrap().open_api_v3_schema.unwrap(), &mut found);
        assert_eq!(found, Vec::<String>::new());
    }
}
