//! How to know the objects of upstream's operator.

use portwarden_plan::Predecessor;

pub(super) static UPSTREAM: Predecessor = Predecessor {
    labels: &["managed-by", "app.kubernetes.io/name", "app.kubernetes.io/instance"],
    marks: &[
        "/f:metadata/f:labels/f:managed-by",
        // After a switch back and forth, the label is still ours.
        r#"/f:spec/f:template/f:spec/f:containers/k:{"name":"config-reloader"}"#,
    ],
    finalizer: "apps.victoriametrics.com/finalizer",
};
