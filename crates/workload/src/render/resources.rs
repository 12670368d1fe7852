//! The requests and limits of Portwarden's own containers.
//!
//! A ResourceQuota demands all four values, and a LimitRange bounds them. Either refuses the whole pod otherwise.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{LimitRangeItem, PodSpec},
    apimachinery::pkg::api::resource::Quantity,
};
use portwarden_model::quantity_value;

use super::{Context, container, own};

type Quantities = BTreeMap<String, Quantity>;

const MEBIBYTE: f64 = 1024.0 * 1024.0;

/// A request and a limit, in whole steps of a unit.
#[derive(Clone, Copy)]
struct Amounts {
    resource: &'static str,
    suffix: &'static str,
    /// The unit in cores or bytes.
    unit: f64,
    request: f64,
    limit: f64,
}

const CPU: Amounts =
    Amounts { resource: "cpu", suffix: "m", unit: 0.001, request: 10.0, limit: 200.0 };
const MEMORY: Amounts =
    Amounts { resource: "memory", suffix: "Mi", unit: MEBIBYTE, request: 32.0, limit: 256.0 };
/// A Secret's files are in a volume that counts as memory. While the largest config of 128 MiB is replaced, that
/// holds it twice.
const MEMORY_WITH_SECRET: Amounts = Amounts { limit: 384.0, ..MEMORY };

/// A resource gets its defaults unless `reloaderResources` has a request or a limit for it.
pub(super) fn set(context: &Context, pod: &mut PodSpec) {
    let config = context.spec.config.as_ref();
    let mut resources =
        config.and_then(|config| config.reloader_resources.clone()).unwrap_or_default();
    let has_secret = config.is_some_and(|config| config.secret.is_some());
    let bounds = bounds(context, pod);
    for default in [CPU, if has_secret { MEMORY_WITH_SECRET } else { MEMORY }] {
        let mut written = resources.requests.iter().chain(&resources.limits);
        if written.any(|side| side.contains_key(default.resource)) {
            continue;
        }
        let Amounts { resource, suffix, request, limit, .. } = default.within(&bounds);
        for (side, amount) in [(&mut resources.requests, request), (&mut resources.limits, limit)] {
            let quantity = Quantity(format!("{amount}{suffix}"));
            side.get_or_insert_default().insert(resource.to_owned(), quantity);
        }
    }
    for container in container::all_mut(pod).filter(|container| own::is_own(container)) {
        container.resources = Some(resources.clone());
    }
}

/// What the LimitRanges ask of a container, and the pod's own limits, which none of its containers may exceed.
fn bounds(context: &Context, pod: &PodSpec) -> Vec<LimitRangeItem> {
    let ranges = context.observed.namespace.limit_ranges.iter();
    let items = ranges.filter_map(|range| range.spec.as_ref()).flat_map(|spec| &spec.limits);
    let of_pod = LimitRangeItem {
        max: pod.resources.as_ref().and_then(|resources| resources.limits.clone()),
        ..LimitRangeItem::default()
    };
    items.filter(|item| item.type_ == "Container").cloned().chain([of_pod]).collect()
}

impl Amounts {
    fn within(self, bounds: &[LimitRangeItem]) -> Self {
        let all = |field: fn(&LimitRangeItem) -> &Option<Quantities>| {
            bounds.iter().filter_map(move |item| value(field(item).as_ref()?.get(self.resource)?))
        };
        // Rounded first, as 0.1 / 0.001 is not quite 100.
        let in_units = |value: f64| (value / self.unit * 1e6).round() / 1e6;
        let min = in_units(all(|item| &item.min).fold(0.0, f64::max)).ceil();
        let max = in_units(all(|item| &item.max).fold(f64::INFINITY, f64::min)).floor();
        let ratio = all(|item| &item.max_limit_request_ratio).fold(f64::INFINITY, f64::min);
        let limit = self.limit.max(min).min(max);
        let request = self.request.max(min).max((limit / ratio).ceil()).min(limit);
        Self { request, limit, ..self }
    }
}

/// Unlike [`quantity_value`], keeps fractions.
fn value(Quantity(text): &Quantity) -> Option<f64> {
    match text.strip_suffix('m') {
        Some(thousandths) => Some(thousandths.parse::<f64>().ok()? / 1000.0),
        None => text.parse().ok().or_else(|| quantity_value(text)),
    }
}
