//! Copies a binding exactly, although the management API shows its arguments without their AMQP types.
//!
//! A copy with other types may match other messages, and is not the binding that its application knows. The broker's
//! key for a binding hashes those types, so each likely spelling is tried on an idle exchange until the keys agree.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::state::{Run, Spelling};
use crate::error::Result;
use crate::migrate::amqp::{Amqp, Integers};
use crate::migrate::scaffold::fanout;
use crate::model::{Binding, Fields};
use crate::transport::AsyncTransport;

/// How the management API shows a value of the type "void".
const VOID: &str = "undefined";

impl Spelling {
    fn candidates(shown: &Fields) -> Vec<Self> {
        let voided = shown.iter().map(|(name, value)| (name, if value == VOID { Value::Null } else { value.clone() }));
        let mut tables = vec![voided.collect(), shown.clone()];
        tables.dedup();
        let has_integers = shown.values().any(Value::is_i64);
        let widths =
            if has_integers { &[Integers::Usual, Integers::Wide, Integers::Narrowest][..] } else { &[Integers::Wide] };
        let mut candidates = Vec::new();
        for arguments in &tables {
            candidates.extend(widths.iter().map(|&integers| Self { arguments: arguments.clone(), integers }));
        }
        candidates
    }
}

/// Whether it has no arguments, and a key that the broker shows as it is.
fn is_plain(binding: &Binding) -> bool {
    let key = binding.properties_key.as_deref().unwrap_or_default().replace('+', " ");
    let is_shown_as_it_is = key == "~" || percent_decode_str(&key).eq(binding.routing_key.bytes());
    binding.arguments.is_empty() && is_shown_as_it_is
}

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    /// Whether a binding from a listing can be copied exactly.
    pub async fn can_copy(&mut self, original: &Binding) -> Result<bool> {
        Ok(is_plain(original) || self.spelling_of(original).await?.is_some())
    }

    /// Makes `copy`, which has other ends than the listed original. It is false if that cannot be done exactly.
    pub async fn copy_binding(&mut self, original: &Binding, copy: Binding) -> Result<bool> {
        if is_plain(original) {
            self.courier.bindings().declare(&copy).await?;
            return Ok(true);
        }
        let Some(Spelling { arguments, integers }) = self.spelling_of(original).await? else { return Ok(false) };
        self.amqp.bind(&Binding { arguments, ..copy }, integers).await?;
        Ok(true)
    }

    async fn spelling_of(&mut self, original: &Binding) -> Result<Option<Spelling>> {
        let key = original.properties_key.clone().unwrap_or_default();
        if let Some(known) = self.spellings.get(&key) {
            return Ok(known.clone());
        }
        let idle = self.scaffold.trial.clone();
        let mut found = None;
        for candidate in Spelling::candidates(&original.arguments) {
            // A run that was killed may have left it with a binding.
            self.delete_exchange(&idle).await?;
            self.courier.exchanges().declare(fanout(&idle)).await?;
            let trial = Binding::to_exchange(&idle, &idle).routing_key(&original.routing_key);
            let trial = Binding { arguments: candidate.arguments.clone(), ..trial };
            self.amqp.bind(&trial, candidate.integers).await?;
            let listed = self.courier.bindings().list_between(&trial).await?;
            if listed.iter().any(|own| own.properties_key == original.properties_key) {
                found = Some(candidate);
                break;
            }
        }
        self.spellings.insert(key, found.clone());
        Ok(found)
    }
}
