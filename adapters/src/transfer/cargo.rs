//! What a conveyor sends: the copies that replace its messages, one by one or in bundles.

use std::sync::Arc;

use lagomorph_core::Result;

use super::mover::Parcel;
use crate::amqp::Delivery;
use crate::amqp::bundle::Bundle;
use crate::channel::Acker;

/// Says what is sent in the place of each message.
pub(crate) trait Packer: Send {
    /// A bundle has many copies. A message that has none is only acknowledged.
    fn pack(&mut self, original: &Delivery) -> Result<Vec<Parcel>>;

    /// The user in whose name copies are bundled, if they are. They must all go to one fanout exchange.
    fn bundler(&self) -> Option<&str> {
        None
    }

    /// Whether the originals may be bundles.
    fn unpacks_bundles(&self) -> bool {
        false
    }
}

impl<F: FnMut(&Delivery) -> Option<Parcel> + Send> Packer for F {
    fn pack(&mut self, original: &Delivery) -> Result<Vec<Parcel>> {
        Ok(Vec::from_iter(self(original)))
    }
}

/// One publish.
pub(super) struct Cargo {
    pub parcel: Parcel,
    /// How many of the users' messages it is.
    pub messages: u64,
    /// The size of their bodies.
    pub bytes: u64,
    /// An original with many copies is shared by them, and is due to be acknowledged when the last has arrived.
    originals: Vec<Arc<Acker>>,
}

impl Cargo {
    pub fn replacing(original: Acker, copies: Vec<Parcel>) -> impl Iterator<Item = Self> {
        let original = Arc::new(original);
        copies.into_iter().map(move |parcel| {
            let bytes = parcel.copy.body().len() as u64;
            Self { parcel, messages: 1, bytes, originals: vec![original.clone()] }
        })
    }

    /// The originals that are due now.
    pub fn arrive(self) -> impl Iterator<Item = Acker> {
        self.originals.into_iter().filter_map(Arc::into_inner)
    }

    /// The same messages in the same order, with neighbours bundled where they are small enough.
    pub fn bundled(all: Vec<Self>, signer: &str) -> Result<Vec<Self>> {
        let mut bundled = Vec::new();
        let mut rest = all.into_iter().peekable();
        while let Some(mut first) = rest.next() {
            let mut bundle = Bundle::default();
            let mut add = |cargo: &Self| bundle.add(&cargo.parcel.copy, &cargo.parcel.key);
            if add(&first) {
                while let Some(next) = rest.next_if(&mut add) {
                    first.messages += next.messages;
                    first.bytes += next.bytes;
                    first.originals.extend(next.originals);
                }
            }
            if first.messages > 1 {
                first.parcel.copy = bundle.sign(signer)?;
            }
            bundled.push(first);
        }
        Ok(bundled)
    }
}
