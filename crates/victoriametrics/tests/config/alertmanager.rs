//! Routes and receivers from VMAlertmanagerConfigs.
