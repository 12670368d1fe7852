//! Validates a child without a parent.

use portwarden_workload::Fault;

use super::{Child, Observed, Parent, Sinks, child::Spec, scrape};

impl Child {
    /// The faults for which any parent would refuse it, whatever else the cluster holds.
    pub fn faults(&self) -> Vec<Fault> {
        let parent = Parent::without_files(&self.id.namespace, "", "");
        let observed = Observed::default();
        let scope = &mut observed.scope(&parent, parent.namespace);
        let fault = match &self.spec {
            Err(faults) => return faults.clone(),
            Ok(Spec::Rule(spec)) => spec.build(Sinks::ALL, scope.version).err(),
            Ok(Spec::User(spec)) => spec.build(&self.id, self.uid.as_deref(), scope).err(),
            Ok(Spec::Routing(spec)) => spec.fault(&self.id, scope),
            Ok(spec) => scrape::jobs(self, spec, scrape::Confinement::default(), scope).err(),
        };
        fault.into_iter().collect()
    }
}
