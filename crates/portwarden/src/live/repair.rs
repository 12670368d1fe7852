//! Templates as the repairing webhook will leave their pods.

use portwarden_check::{Facts, Index};
use portwarden_engine::Config;
use portwarden_manifest::Object;
use portwarden_model::names::REPAIR_LABEL;

use super::{adopt::amended, pods::has_template};

/// Where a namespace has its pods repaired, makes its templates what their pods will be.
pub fn repair(objects: &mut [Object], config: &Config) {
    let asks = |object: &&Object| {
        let label = object.root().get("metadata").get("labels").get(REPAIR_LABEL);
        object.kind() == "Namespace" && label.as_str() == Some("true")
    };
    let namespaces: Vec<_> =
        objects.iter().filter(asks).map(|namespace| namespace.reference().name.clone()).collect();
    for namespace in namespaces {
        let is_here = |object: &Object| object.reference().namespace.as_ref() == Some(&namespace);
        let all =
            |kind| objects.iter().filter(move |object| is_here(object) && object.kind() == kind);
        let config_maps: Vec<_> = all("ConfigMap").cloned().collect();
        let services = Index::from(Facts::gather(all("Service"), &config.settings));
        for object in objects.iter_mut().filter(|object| is_here(object) && has_template(object)) {
            let pinned = |facts: &Facts| services.targeted_by_number(facts);
            let repair =
                portwarden_engine::repair(&object.root().to_json(), &config_maps, config, pinned);
            if let Some(repair) = repair {
                *object = amended(object, &repair.json);
            }
        }
    }
}
