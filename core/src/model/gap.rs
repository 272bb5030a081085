//! What a source does not show.

use serde::{Deserialize, Serialize};

/// A part of the definitions that could not be read, wholly or partly. It is unknown, not empty.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gap {
    /// A section of the definitions, such as `users`, or `operator_policies`.
    pub section: String,
    /// Why it could not be read.
    pub reason: String,
    /// The vhost, if only that one is affected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Option<String>,
    /// The cluster, where several are joined.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
}

impl Gap {
    /// A gap in one vhost or, with `None`, in all.
    pub fn new(section: impl Into<String>, vhost: Option<String>, reason: impl Into<String>) -> Self {
        Self { section: section.into(), reason: reason.into(), vhost, cluster: None }
    }

    /// Its section, as it is called in a sentence.
    pub fn section_in_words(&self) -> &str {
        match self.section.as_str() {
            "parameters" => "shovels and federation",
            "operator_policies" => "operator policies",
            "topic_permissions" => "topic permissions",
            "global_parameters" => "global parameters",
            "vhosts" => "other vhosts",
            other => other,
        }
    }

    /// Whether it hides some of a section, in this vhost or, with `None`, in any.
    pub fn hides(&self, section: &str, vhost: Option<&str>) -> bool {
        self.section == section && self.concerns(vhost)
    }

    /// Whether it hides something in this vhost or, with `None`, in any.
    pub fn concerns(&self, vhost: Option<&str>) -> bool {
        self.vhost.is_none() || vhost.is_none() || self.vhost.as_deref() == vhost
    }
}
