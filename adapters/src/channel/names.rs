//! The names that a request can hold. Every transport refuses the same ones.

use lagomorph_core::{Error, Result};

use super::codec::ShortBytes;

/// In a request, an empty name stands for the queue that its channel declared last, which may be anybody's.
pub fn queue_name(name: &str) -> Result<ShortBytes> {
    if name.is_empty() {
        return Err(Error::InvalidInput(
            "the queue's name is empty; for a server-named queue, use the name that declaring it returned".into(),
        ));
    }
    object_name(name)
}

/// The broker strips line breaks from a name, and would act on another object.
pub fn object_name(name: &str) -> Result<ShortBytes> {
    if name.contains(['\r', '\n']) {
        return Err(Error::InvalidInput(format!("AMQP cannot address {name:?}, which holds a line break")));
    }
    ShortBytes::new(name)
}
