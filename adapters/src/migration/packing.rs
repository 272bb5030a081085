//! The copies that a migration sends on each leg.

use lagomorph_core::Result;
use lagomorph_core::migrate::{Leg, Transfer};

use crate::amqp::Delivery;
use crate::amqp::held::Released;
use crate::transfer::{Packer, Parcel};

pub(super) struct Packing<'a> {
    pub transfer: &'a Transfer,
    pub signatures: Signatures,
    pub most_bundled: usize,
}

impl Packer for Packing<'_> {
    fn pack(&mut self, original: &Delivery) -> Result<Vec<Parcel>> {
        let Transfer { from, to, leg, .. } = self.transfer;
        let key = original.current_key().to_vec();
        let parcels = match leg {
            Leg::Out { .. } => {
                let copy = original.renewed().held(original.came_by_the_name(from));
                vec![Parcel { copy, exchange: to.clone(), key }]
            }
            Leg::Back { expired_in, by_name, bundler } => {
                let address = |Released { message: copy, came_by_name }, key| match by_name {
                    Some(queue) if came_by_name => {
                        Parcel { copy, exchange: String::new(), key: queue.as_bytes().into() }
                    }
                    _ => Parcel { copy, exchange: to.clone(), key },
                };
                let bundled = bundler.as_ref().map(|signer| original.unbundled(signer)).transpose()?;
                match bundled.flatten() {
                    Some(bundled) => bundled.into_iter().map(|own| address(own.message.released(), own.key)).collect(),
                    None => vec![address(original.released_from(expired_in), key)],
                }
            }
        };
        self.most_bundled = self.most_bundled.max(parcels.len());
        Ok(parcels.into_iter().map(|parcel| self.signatures.check(parcel)).collect())
    }

    fn bundler(&self) -> Option<&str> {
        match &self.transfer.leg {
            Leg::Out { bundler } => bundler.as_deref(),
            Leg::Back { .. } => None,
        }
    }

    fn unpacks_bundles(&self) -> bool {
        matches!(self.transfer.leg, Leg::Back { bundler: Some(_), .. })
    }
}

/// The broker closes a channel that sends another user's `user_id`, unless its own user is an impersonator.
pub(super) struct Signatures {
    pub sole_signer: Option<String>,
    pub removed: u64,
}

impl Signatures {
    pub fn check(&mut self, parcel: Parcel) -> Parcel {
        match (&self.sole_signer, &parcel.copy.properties.user_id) {
            (Some(signer), Some(user)) if user.as_bytes() != signer.as_bytes() => {
                self.removed += 1;
                Parcel { copy: parcel.copy.unsigned(), ..parcel }
            }
            _ => parcel,
        }
    }
}
