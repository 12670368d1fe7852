//! What a resource stands for in a cluster.

use std::{any::Any, time::Duration};

use portwarden_manifest::Object;
use portwarden_plan::Write;
use portwarden_workload::{Contents, Rendered, RenderedObject, Workload};

/// A resource as `Workload`s and the objects around them. It has no `Debug`, as its Secrets hold credentials.
#[derive(Default)]
pub struct Lowered {
    /// The objects around the `Workload`s, which are written before them.
    pub objects: Vec<RenderedObject>,
    /// The `Workload`s. Each is updated only once those before it have rolled out.
    pub units: Vec<Unit>,
    /// The ConfigMaps and Secrets that the rules should read.
    pub inputs: Vec<Object>,
    /// Writes to objects of other owners, which come before all else.
    pub writes: Vec<Write>,
    /// How soon to lower it again, if no watch would tell.
    pub recheck: Option<Duration>,
    /// Whatever else the product wants back when it reports.
    pub details: Option<Box<dyn Any + Send + Sync>>,
}

/// One `Workload` of a resource.
pub struct Unit {
    /// It may exist only in memory.
    pub workload: Workload,
    /// Its objects, whose origins are fields of the resource.
    pub rendered: Rendered,
    /// The keys that its reloader follows, where they are known.
    pub config: Option<Contents>,
}

impl Lowered {
    /// Every object, in the order in which to apply them.
    pub fn all_objects(&self) -> Vec<&RenderedObject> {
        self.objects
            .iter()
            .chain(self.units.iter().flat_map(|unit| &unit.rendered.objects))
            .collect()
    }
}
