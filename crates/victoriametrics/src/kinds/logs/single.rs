//! VLSingle and VTSingle: the whole database in one pod.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{retention::Retention, syslog::Syslog};
use crate::{
    component::Component,
    context::Context,
    kinds::single::Disk,
    program::{Program, VLSINGLE, VTSINGLE},
    spec::{Base, flattened},
};

#[derive(Default, Deserialize, JsonSchema)]
pub struct TraceSingle {
    #[serde(flatten, deserialize_with = "flattened")]
    base: Base,
    #[serde(flatten)]
    disk: Disk,
    #[serde(flatten)]
    retention: Retention,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LogSingle {
    #[serde(flatten, deserialize_with = "flattened")]
    store: TraceSingle,
    syslog_spec: Syslog,
}

impl TraceSingle {
    pub fn describe(self, context: &mut Context) -> Vec<Component> {
        vec![self.run(context, &VTSINGLE, "/victoria-traces-data")]
    }

    fn run(self, context: &mut Context, program: &'static Program, path: &str) -> Component {
        let mut single = Component::of_resource(context, program, self.base);
        self.retention.apply(&mut single.flags);
        self.disk.apply(context, &mut single, path, true);
        single
    }
}

impl LogSingle {
    pub fn describe(self, context: &mut Context) -> Vec<Component> {
        let mut single = self.store.run(context, &VLSINGLE, "/victoria-logs-data");
        self.syslog_spec.apply(context, &mut single);
        vec![single]
    }
}
