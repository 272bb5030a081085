//! Who a shovel or a federation link logs in as, in a form that can be kept once its URIs have lost their logins.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::redact;

/// The users in the URIs of one parameter.
///
/// Some services put a token where the user's name goes, so only a digest is kept. That tells which of a broker's users
/// it is, and nothing else.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct LinkUsers(Vec<LinkUser>);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct LinkUser {
    /// Such as `src-uri`.
    setting: String,
    name_sha256: String,
}

impl LinkUsers {
    /// Reads a parameter's value. A list of URIs has a user only if they all name the same one.
    pub fn of(value: &Value) -> Self {
        let mut users = Vec::new();
        for (setting, uris) in value.as_object().into_iter().flatten().filter(|(key, _)| key.ends_with("uri")) {
            let uris = uris.as_array().map_or(std::slice::from_ref(uris), Vec::as_slice);
            let names = Vec::from_iter(uris.iter().map(user_in));
            if let Some(Some(name)) = names.first()
                && names.iter().all(|other| other.as_ref() == Some(name))
            {
                users.push(LinkUser { setting: setting.clone(), name_sha256: Self::digest(name) });
            }
        }
        Self(users)
    }

    /// Whether no URI names a user.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The digest of the user in one setting, such as `src-uri`, to look up among the [digests](Self::digest) of names.
    pub fn in_setting(&self, setting: &str) -> Option<&str> {
        self.0.iter().find(|user| user.setting == setting).map(|user| user.name_sha256.as_str())
    }

    /// What is kept of a name.
    pub fn digest(name: &str) -> String {
        BASE64_STANDARD.encode(Sha256::digest(name))
    }
}

/// They are read from a parameter's value, so they add nothing to a comparison of two parameters.
impl PartialEq for LinkUsers {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for LinkUsers {}

fn user_in(uri: &Value) -> Option<String> {
    let name = redact::uri_login(uri.as_str()?)?.split(':').next()?;
    Some(percent_decode_str(name).decode_utf8_lossy().into_owned()).filter(|name| !name.is_empty())
}
