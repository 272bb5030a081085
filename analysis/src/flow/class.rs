//! Messages that routing treats alike, and how sure it is that they exist.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;
use lagomorph_core::model::Fields;
use lagomorph_core::rules::federation::Passage;

use crate::keys::Keys;
use crate::topology::ExchangeId;

/// Messages with any of some keys, and at least some headers.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Class {
    pub keys: Keys,
    pub headers: Fields,
    /// Headers exchanges whose alternate they took. No header may be added that one of those would have routed.
    pub missed: Missed,
    pub evidence: Evidence,
    /// The exchange that they were sent to. It is kept only where a shovel needs it.
    pub came_through: Option<ExchangeId>,
    pub passage: Passage,
    /// A link between queues has just moved them into a queue, which therefore has a consumer.
    pub is_pulled: bool,
}

/// Some exchanges, in order. It is one word wide, since nearly every class has none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Missed(Option<Arc<Vec<ExchangeId>>>);

impl Missed {
    pub fn all(&self) -> &[ExchangeId] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    pub fn with(&self, exchange: ExchangeId) -> Self {
        let mut all = self.all().to_vec();
        if let Err(position) = all.binary_search(&exchange) {
            all.insert(position, exchange);
        }
        Self(Some(Arc::new(all)))
    }
}

/// How good the reason is to believe that such messages exist.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Evidence {
    /// A binding or a setting names their keys.
    Shown,
    /// Any key gets in, and all are treated alike so far.
    Open,
    /// Any key or header gets in, and only some of them come this way.
    Supposed,
}

/// Who hands messages to an exchange.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Sender {
    Client,
    DeadLetter,
    /// A shovel, or a federation link between queues.
    Shovel,
    /// A question supposes the publish, so its bindings are no evidence of what clients send.
    Assumed,
}

impl Class {
    /// Whatever a client may publish.
    pub fn any() -> Self {
        Self {
            keys: Keys::All,
            headers: Fields::default(),
            missed: Missed::default(),
            evidence: Evidence::Open,
            came_through: None,
            passage: Passage::default(),
            is_pulled: false,
        }
    }

    /// Messages with these keys, which are taken to exist.
    pub fn shown(keys: Keys) -> Self {
        Self { keys, evidence: Evidence::Shown, ..Self::any() }
    }

    pub fn with_keys(&self, keys: Keys) -> Self {
        Self {
            keys,
            headers: self.headers.clone(),
            missed: self.missed.clone(),
            passage: self.passage.clone(),
            ..*self
        }
    }

    /// What two classes must have in common to be merged where their paths meet.
    ///
    /// A single key stays apart, since a dead-letter route or a shovel can give it to messages that had another.
    pub fn kind(&self) -> Self {
        self.with_keys(self.keys_of_kind().clone())
    }

    /// Whether this is its [`kind`](Self::kind), which is quicker to tell than to make.
    pub fn is_of_kind(&self, kind: &Self) -> bool {
        let Self { keys, headers, missed, evidence, came_through, passage, is_pulled } = kind;
        self.evidence == *evidence
            && self.came_through == *came_through
            && self.keys_of_kind() == keys
            && self.headers == *headers
            && self.missed == *missed
            && self.passage == *passage
            && self.is_pulled == *is_pulled
    }

    fn keys_of_kind(&self) -> &Keys {
        if self.has_one_key() { &self.keys } else { &Keys::All }
    }

    pub fn has_one_key(&self) -> bool {
        self.keys.as_exact().is_some()
    }

    pub fn is_supposed(&self) -> bool {
        self.evidence == Evidence::Supposed
    }
}

/// A position among the kinds of class that a flow has met.
pub(super) type ClassId = u32;

/// Finds a kind in a flow's list of them.
#[derive(Default)]
pub(super) struct ClassIds {
    table: HashTable<Known>,
    hasher: foldhash::fast::RandomState,
}

/// With its hash at hand, the table can grow without a look at each kind.
struct Known {
    id: ClassId,
    hash: u64,
}

impl ClassIds {
    /// A kind that is not known is added to the list.
    pub fn id_of(&mut self, kind: Class, list: &mut Vec<Class>) -> ClassId {
        let hash = self.hasher.hash_one(&kind);
        let new = list.len() as ClassId;
        let entry = self.table.entry(hash, |known| list[known.id as usize] == kind, |known| known.hash);
        let id = entry.or_insert(Known { id: new, hash }).get().id;
        if id == new {
            list.push(kind);
        }
        id
    }
}
