//! A report as a Kubernetes Event.

use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
};
use portwarden_model::names::CONFIG_REPORT_ANNOTATION;

use super::Report;

const COMPONENT: &str = "portwarden.dev/reloader";

/// Selects the Events that carry reports, and no others.
pub const FIELD_SELECTOR: &str = "reportingComponent=portwarden.dev/reloader";

/// The pod that a report is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodIdentity {
    /// The pod's name.
    pub name: String,
    /// The pod's namespace.
    pub namespace: String,
    /// Tells the pod from an earlier one of the same name.
    pub uid: String,
}

impl Report {
    /// The Event that carries this report: in words in its message, and encoded in an annotation.
    pub fn event(&self, pod: &PodIdentity) -> Event {
        let (kind, reason) = match self {
            Self { rejected: Some(_), .. } => ("Warning", "ConfigRejected"),
            Self { failing: Some(_), .. } => ("Warning", "ReloadFailing"),
            Self { running: Some(_), .. } => ("Normal", "ConfigLoaded"),
            Self { running: None, .. } => ("Normal", "ConfigPending"),
        };
        let now = Time(jiff::Timestamp::now());
        Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{}-config-", pod.name)),
                namespace: Some(pod.namespace.clone()),
                annotations: Some([(CONFIG_REPORT_ANNOTATION.to_owned(), self.encode())].into()),
                ..ObjectMeta::default()
            },
            involved_object: ObjectReference {
                api_version: Some("v1".to_owned()),
                kind: Some("Pod".to_owned()),
                name: Some(pod.name.clone()),
                namespace: Some(pod.namespace.clone()),
                uid: Some(pod.uid.clone()),
                ..ObjectReference::default()
            },
            type_: Some(kind.to_owned()),
            reason: Some(reason.to_owned()),
            message: Some(self.to_string()),
            reporting_component: Some(COMPONENT.to_owned()),
            source: Some(EventSource { component: Some(COMPONENT.to_owned()), host: None }),
            count: Some(1),
            first_timestamp: Some(now.clone()),
            last_timestamp: Some(now),
            ..Event::default()
        }
    }

    /// The report that an Event carries, and the pod that it claims to be about.
    ///
    /// The API server lets an Event name an object in another namespace; such an Event is no report.
    pub fn from_event(event: &Event) -> Option<(PodIdentity, Self)> {
        let object = &event.involved_object;
        let is_report = event.reporting_component.as_deref() == Some(COMPONENT)
            && object.kind.as_deref() == Some("Pod")
            && object.namespace == event.metadata.namespace;
        if !is_report {
            return None;
        }
        let pod = PodIdentity {
            name: object.name.clone()?,
            namespace: object.namespace.clone()?,
            uid: object.uid.clone()?,
        };
        Some((
            pod,
            Self::decode(event.metadata.annotations.as_ref()?.get(CONFIG_REPORT_ANNOTATION)?)?,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Problem, config_hash};

    fn pod() -> PodIdentity {
        PodIdentity { name: "agent-0".into(), namespace: "monitoring".into(), uid: "1234".into() }
    }

    #[test]
    fn a_rejection_is_a_warning_that_reads_back() {
        let (good, bad) = (config_hash([("a", "good")]), config_hash([("a", "bad")]));
        let report = Report {
            sequence: 2,
            running: Some(good),
            rejected: Some(Problem::new(bad, "no")),
            failing: None,
        };
        let event = report.event(&pod());
        assert_eq!(event.type_.as_deref(), Some("Warning"));
        assert_eq!(
            event.message,
            Some(format!("The program runs config {good}; config {bad} was rejected: no"))
        );
        assert_eq!(
            FIELD_SELECTOR,
            format!("reportingComponent={}", event.reporting_component.as_ref().unwrap())
        );
        assert_eq!(Report::from_event(&event), Some((pod(), report)));
    }

    #[test]
    fn an_event_cannot_speak_for_another_namespace() {
        let mut event = Report::default().event(&pod());
        event.metadata.namespace = Some("tenant".into());
        assert_eq!(Report::from_event(&event), None);
    }
}
