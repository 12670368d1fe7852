//! A report as a Kubernetes Event.

use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
};
use portwarden_model::names::CONFIG_REPORT_ANNOTATION;

use super::{key::ReportKey, status::Report};

const COMPONENT: &str = "portwarden.dev/reloader";
const SIGNATURE_ANNOTATION: &str = "portwarden.dev/config-report-signature";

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
    /// The Event that carries this report: in words in its message, and encoded and signed in annotations.
    pub fn event(&self, pod: &PodIdentity, key: &ReportKey) -> Event {
        let (kind, reason) = match self {
            _ if self.rejected.is_some() || !self.rejected_volumes.is_empty() => {
                ("Warning", "ConfigRejected")
            }
            Self { failing: Some(_), .. } => ("Warning", "ReloadFailing"),
            Self { running: Some(_), .. } => ("Normal", "ConfigLoaded"),
            Self { running: None, .. } => ("Normal", "ConfigPending"),
        };
        let text = self.encode();
        let annotations = [
            (SIGNATURE_ANNOTATION.to_owned(), key.sign(&pod.uid, &text)),
            (CONFIG_REPORT_ANNOTATION.to_owned(), text),
        ];
        let now = Time(jiff::Timestamp::now());
        Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{}-config-", pod.name)),
                namespace: Some(pod.namespace.clone()),
                annotations: Some(annotations.into()),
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
}

/// What an Event claims, before its signature is checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignedReport {
    /// The pod that it claims to be about.
    pub pod: PodIdentity,
    report: Report,
    text: String,
    signature: String,
}

impl SignedReport {
    /// The report that an Event carries.
    ///
    /// The API server lets an Event name an object in another namespace; such an Event is no report.
    pub fn from_event(event: &Event) -> Option<Self> {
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
        // The operator puts the name into a URL.
        if !pod.name.split('.').all(is_dns_part) {
            return None;
        }
        let annotation = |name| event.metadata.annotations.as_ref()?.get(name).cloned();
        let (text, signature) =
            (annotation(CONFIG_REPORT_ANNOTATION)?, annotation(SIGNATURE_ANNOTATION)?);
        Some(Self { pod, report: Report::decode(&text)?, text, signature })
    }

    /// Whether it claims to be newer than `recorded`.
    pub fn follows(&self, recorded: Option<&Report>) -> bool {
        recorded.is_none_or(|recorded| recorded.sequence < self.report.sequence)
    }

    /// The report, if a holder of `key` made it for this pod.
    pub fn verify(&self, key: &ReportKey) -> Option<&Report> {
        key.has_signed(&self.pod.uid, &self.text, &self.signature).then_some(&self.report)
    }
}

fn is_dns_part(part: &str) -> bool {
    !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Digest, Problem};

    const KEY: &ReportKey = &ReportKey::TEST;

    fn pod() -> PodIdentity {
        PodIdentity { name: "agent-0".into(), namespace: "monitoring".into(), uid: "1234".into() }
    }

    fn verified(event: &Event) -> Option<Report> {
        SignedReport::from_event(event)?.verify(KEY).cloned()
    }

    #[test]
    fn a_rejection_is_a_warning_that_reads_back() {
        let [good, bad] = ["good", "bad"].map(|content| KEY.hash(Digest::of([("a", content)])));
        let report = Report {
            sequence: 2,
            running: Some(good),
            rejected: Some(Problem::new(bad, "no")),
            ..Report::default()
        };
        let event = report.event(&pod(), KEY);
        assert_eq!(event.type_.as_deref(), Some("Warning"));
        assert_eq!(
            event.message,
            Some(format!("The program runs config {good}; config {bad} was rejected: no"))
        );
        assert_eq!(
            FIELD_SELECTOR,
            format!("reportingComponent={}", event.reporting_component.as_ref().unwrap())
        );
        assert_eq!(SignedReport::from_event(&event).unwrap().pod, pod());
        assert_eq!(verified(&event), Some(report));
    }

    #[test]
    fn a_report_counts_only_as_it_was_signed() {
        let changes: [fn(&mut Event); 6] = [
            |event| event.metadata.namespace = Some("tenant".into()),
            |event| event.involved_object.uid = Some("5678".into()),
            |event| event.involved_object.name = Some("../secrets/a".into()),
            |event| *event = Report::default().event(&pod(), &ReportKey::generate().unwrap()),
            |event| _ = event.metadata.annotations.as_mut().unwrap().remove(SIGNATURE_ANNOTATION),
            |event| {
                let later = Report { sequence: 9, ..Report::default() }.encode();
                let annotations = event.metadata.annotations.as_mut().unwrap();
                annotations.insert(CONFIG_REPORT_ANNOTATION.to_owned(), later);
            },
        ];
        for (index, change) in changes.into_iter().enumerate() {
            let mut event = Report::default().event(&pod(), KEY);
            change(&mut event);
            assert_eq!(verified(&event), None, "{index}");
        }
    }

    #[test]
    fn a_repeated_event_is_not_newer() {
        let report = |sequence| Report { sequence, ..Report::default() };
        let signed = SignedReport::from_event(&report(2).event(&pod(), KEY)).unwrap();
        assert_eq!(
            [1, 2, 3].map(|recorded| signed.follows(Some(&report(recorded)))),
            [true, false, false]
        );
    }
}
