//! The flags that give an enterprise build its license.

use portwarden_workload::InputKind;

use super::{Component, Row};
use crate::{context::Context, program::Family, spec::License};

impl Component {
    pub(super) fn add_license(&mut self, context: &mut Context) {
        if self.license == License::default() {
            return;
        }
        if !matches!(self.program.dialect.family, Family::Metrics | Family::Logs) {
            return context
                .note(format!("license is not used: {} has no enterprise build", self.name));
        }
        if !self.license.key.is_empty() && self.license.key_ref.is_set() {
            context.invalid("/spec/license", "it has both key and keyRef", "keep one");
        }
        for (name, value) in self.license_flags() {
            self.flags.set(name, value);
        }
    }

    pub(super) fn license_flags(&mut self) -> Row {
        let license = self.license.clone();
        let file = license.key_ref.is_set().then(|| self.file(InputKind::Secret, &license.key_ref));
        vec![
            ("license", license.key),
            ("licenseFile", file.unwrap_or_default()),
            (
                "license.forceOffline",
                license.force_offline.map(|on| on.to_string()).unwrap_or_default(),
            ),
            ("licenseFile.reloadInterval", license.reload_interval),
        ]
    }
}
