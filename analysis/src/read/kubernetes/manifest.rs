//! One Kubernetes object of any kind, and where it is written.

use serde_json::Value;

use crate::dialect::kubernetes::GROUP;
use crate::dialect::{Dialect, Schema};
use crate::read::json::Json;
use crate::text::is_placeholder;

pub(in crate::read) struct Manifest {
    pub source: u32,
    /// The position of its document in the source.
    pub document: usize,
    /// The way to it through the lists that it is an item of.
    pub path: Vec<String>,
    pub body: Value,
}

/// A kustomization need not say what it is.
pub(in crate::read) fn is_a_manifest(root: &Json<'_>) -> bool {
    let is_kustomization = root.has("resources") && root.keys().any(|key| key.starts_with("patches"));
    is_kustomization || (root.text("apiVersion").is_some() && root.text("kind").is_some())
}

impl Manifest {
    /// The objects of a source's documents, with the items of each list in its place.
    pub fn all_in(documents: &[Json<'_>], source: u32) -> Vec<Self> {
        let mut all = Vec::new();
        for (document, root) in documents.iter().enumerate() {
            Self { source, document, path: Vec::new(), body: root.to_value() }.add_to(&mut all);
        }
        all
    }

    fn add_to(mut self, all: &mut Vec<Self>) {
        let item_kind = self.kind().strip_suffix("List").map(String::from);
        let items = self.body.get_mut("items").filter(|_| item_kind.is_some()).map(Value::take);
        let Some(Value::Array(items)) = items else { return all.push(self) };
        for (position, mut body) in items.into_iter().enumerate() {
            // The API server leaves the kind out of the items of a list of one kind.
            if let Value::Object(fields) = &mut body {
                fields.entry("kind").or_insert_with(|| item_kind.clone().into());
                fields.entry("apiVersion").or_insert_with(|| self.body["apiVersion"].clone());
            }
            let path = [&self.path[..], &["items".into(), position.to_string()]].concat();
            Self { path, body, source: self.source, document: self.document }.add_to(all);
        }
    }

    pub fn kind(&self) -> &str {
        self.body["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.body["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// With none, it gets one as it is applied.
    pub fn namespace(&self) -> Option<&str> {
        self.body["metadata"]["namespace"].as_str().filter(|name| !name.is_empty() && !is_placeholder(name))
    }

    pub fn spec(&self) -> &Value {
        &self.body["spec"]
    }

    /// Whether the two may be in one namespace.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.namespace().zip(other.namespace()).is_none_or(|(own, other)| own == other)
    }

    /// Other software has kinds called `Queue` and `Policy` too.
    pub fn is_of_rabbitmq(&self) -> bool {
        self.body["apiVersion"].as_str().and_then(|version| version.split('/').next()) == Some(GROUP)
    }

    /// There is one if it is a resource of the topology operator.
    pub fn schema(&self) -> Option<&'static Schema> {
        Dialect::Kubernetes.schema(self.kind()).filter(|_| self.is_of_rabbitmq())
    }

    pub fn is_kustomization(&self) -> bool {
        matches!(self.kind(), "Kustomization" | "Component" | "")
    }
}
