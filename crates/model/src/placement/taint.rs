/// A taint that keeps pods away: its effect is `NoSchedule` or `NoExecute`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Taint {
    /// The key.
    pub key: String,
    /// The value, often empty.
    pub value: String,
    /// The effect.
    pub effect: String,
}

/// Lets a pod ignore some taints. An absent part matches anything, so the default tolerates all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Toleration {
    /// The taint's key.
    pub key: Option<String>,
    /// The taint's value; absent for the operator `Exists`.
    pub value: Option<String>,
    /// The taint's effect.
    pub effect: Option<String>,
}

impl Toleration {
    pub(super) fn tolerates(&self, taint: &Taint) -> bool {
        [(&self.key, &taint.key), (&self.value, &taint.value), (&self.effect, &taint.effect)]
            .into_iter()
            .all(|(wanted, actual)| wanted.as_ref().is_none_or(|wanted| wanted == actual))
    }
}
