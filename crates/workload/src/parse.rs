//! Reads a `Workload` as strictly as the API server does.

use serde_ignored::Path;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::{Fault, FaultKind, Workload};

const HELP: &str = "see `kubectl explain workload.spec --recursive`";

impl Workload {
    /// Reads a `Workload`, refusing a field of its spec that has the wrong type or does not exist.
    pub fn from_json(json: &Value) -> Result<Self, Vec<Fault>> {
        let mut faults = Vec::new();
        let mut on_unknown = |path: Path| {
            let field = pointer(&path);
            if field.starts_with("/spec/") {
                faults.push(Fault::new(FaultKind::Invalid, field, "there is no such field", HELP));
            }
        };
        match serde_path_to_error::deserialize(serde_ignored::Deserializer::new(
            json,
            &mut on_unknown,
        )) {
            Ok(workload) if faults.is_empty() => return Ok(workload),
            Ok(_) => {}
            Err(error) => {
                let steps = error.path().iter().map(|segment| match segment {
                    Segment::Seq { index } => format!("/{index}"),
                    Segment::Map { key } => format!("/{key}"),
                    Segment::Enum { .. } | Segment::Unknown => String::new(),
                });
                faults.push(Fault::new(
                    FaultKind::Invalid,
                    steps.collect::<String>(),
                    error.inner().to_string(),
                    HELP,
                ));
            }
        }
        Err(faults)
    }
}

fn pointer(path: &Path) -> String {
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}/{index}", pointer(parent)),
        Path::Map { parent, key } => format!("{}/{key}", pointer(parent)),
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => pointer(parent),
    }
}
