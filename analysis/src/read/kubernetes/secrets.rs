//! What ConfigMaps and Secrets hold, and the Users whose names come from Secrets.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::manifest::Manifest;
use crate::read::resources::path;
use crate::text::Map;

/// One key of a ConfigMap or a Secret.
pub(super) struct Item<'a> {
    /// The field that it is in, such as `data`.
    pub field: &'static str,
    pub key: &'a str,
    pub text: Cow<'a, str>,
    pub is_encoded: bool,
}

/// The items that are text. Of two with one key, the API server keeps the first of these.
pub(super) fn items(manifest: &Manifest) -> Vec<Item<'_>> {
    let (plain, encoded) = match manifest.kind() {
        "ConfigMap" => ("data", "binaryData"),
        "Secret" => ("stringData", "data"),
        _ => return Vec::new(),
    };
    let mut items = Vec::new();
    for (field, is_encoded) in [(plain, false), (encoded, true)] {
        for (key, value) in path::members(&manifest.body[field]) {
            let Some(written) = value.as_str().filter(|_| !is_encoded || manifest.body[plain][key].is_null()) else {
                continue;
            };
            let text = if is_encoded { decode(written).map(Cow::from) } else { Some(written.into()) };
            items.extend(text.map(|text| Item { field, key, text, is_encoded }));
        }
    }
    items
}

fn decode(encoded: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")).ok()?).ok()
}

/// The Secrets and the Users among some manifests, by their kinds and names.
pub(super) struct Secrets<'a>(Map<(&'a str, &'a str), Vec<&'a Manifest>>);

impl<'a> Secrets<'a> {
    pub fn among(manifests: &'a [Manifest]) -> Self {
        let mut by_name = Map::<_, Vec<_>>::default();
        for manifest in
            manifests.iter().filter(|own| own.kind() == "Secret" || (own.kind() == "User" && own.is_of_rabbitmq()))
        {
            by_name.entry((manifest.kind(), manifest.name())).or_default().push(manifest);
        }
        Self(by_name)
    }

    /// A key of the Secret of this name that is in the namespace of the manifest that needs it.
    pub fn value(&self, needer: &Manifest, name: &str, key: &str) -> Option<String> {
        let item = items(self.find("Secret", name, needer)?).into_iter().find(|item| item.key == key)?;
        // Some tools keep a value encrypted, or only say where it is, until it is deployed.
        let is_elsewhere =
            ["ENC[", "vault:", ">>vault:", "ref+", "op://"].iter().any(|start| item.text.starts_with(start));
        (!is_elsewhere).then(|| item.text.into_owned())
    }

    pub fn user(&self, needer: &Manifest, name: &str) -> Option<&'a Manifest> {
        self.find("User", name, needer)
    }

    fn find(&self, kind: &str, name: &str, needer: &Manifest) -> Option<&'a Manifest> {
        let namesakes = self.0.get(&(kind, name))?;
        let in_same = namesakes.iter().find(|own| own.namespace() == needer.namespace());
        in_same.or_else(|| namesakes.iter().find(|own| own.is_beside(needer))).copied()
    }
}
