//! Judges a child without a parent.

use portwarden_workload::Fault;

use super::{Child, Observed, Parent, Sinks, child::Spec, scope::Scope, scrape};

impl Child {
    /// The faults for which any parent would refuse it, whatever else the cluster holds.
    pub fn faults(&self) -> Vec<Fault> {
        let parent = Parent::without_files(&self.id.namespace, "", "");
        let observed = Observed::default();
        let scope = &mut Scope::new(&parent, &observed, parent.namespace);
        let fault = match &self.spec {
            Err(faults) => return faults.clone(),
            Ok(Spec::Rule(spec)) => spec.build(Sinks::ALL, scope.version).err(),
            Ok(Spec::User(spec)) => spec.build(self, scope).err(),
            Ok(spec) => scrape::jobs(self, spec, scrape::Reach::default(), scope).err(),
        };
        fault.into_iter().collect()
    }
}
