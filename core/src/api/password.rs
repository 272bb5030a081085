//! The broker's password hashes: Base64 of a four-byte salt and the digest of salt and password.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256, Sha512};

pub(crate) const ALGORITHM: &str = "rabbit_password_hashing_sha256";

pub(crate) fn hash(salt: [u8; 4], password: &str) -> String {
    salted::<Sha256>(salt, password)
}

/// Whether a stored hash is that of the password. An algorithm that is not known here never matches.
pub(crate) fn verify(password: &str, stored: &str, algorithm: &str) -> bool {
    let Some(&salt) = BASE64_STANDARD.decode(stored).unwrap_or_default().first_chunk() else { return false };
    match algorithm {
        ALGORITHM => hash(salt, password) == stored,
        "rabbit_password_hashing_sha512" => salted::<Sha512>(salt, password) == stored,
        _ => false,
    }
}

fn salted<D: Digest>(salt: [u8; 4], password: &str) -> String {
    BASE64_STANDARD.encode([&salt[..], &D::new().chain_update(salt).chain_update(password).finalize()[..]].concat())
}
