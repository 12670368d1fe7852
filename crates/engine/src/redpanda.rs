//! Reviews the releases of Redpanda's chart.

use portwarden_manifest::Object;
use portwarden_redpanda::Release;

use crate::{Assumptions, Expansion};

pub(crate) fn expand(objects: &[&Object], assumptions: &Assumptions, expansion: &mut Expansion) {
    for release in Release::among(objects, &assumptions.redpanda) {
        let mut review = release.review();
        // Rendered or dumped together with its release, the real Service speaks for itself. Under files it is replaced.
        review.service.take_if(|service| {
            let mut real = objects.iter().filter(|it| it.reference() == service.reference());
            real.any(|it| !is_live(it) || is_live(release.object))
        });
        if let Some(service) = &review.service {
            expansion.set_owner(service.reference().clone(), release.object.reference().clone());
            expansion.objects.push(service.clone());
        }
        expansion.charts.push(review);
    }
}

fn is_live(object: &Object) -> bool {
    object.root().get("metadata").get("uid").exists()
}
