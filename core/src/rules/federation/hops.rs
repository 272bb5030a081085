//! How far a message travels down the links between exchanges, and how far a binding travels up them.

use std::collections::BTreeSet;
use std::sync::Arc;

/// A number for a vhost as links know it: by its name and by the name of its cluster.
///
/// So two clusters that have the same name cannot be told apart.
pub type Site = usize;

/// A link between exchanges, as far as it decides what may cross.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Crossing {
    /// Where messages come from.
    pub upstream: Site,
    /// Where they go.
    pub downstream: Site,
    /// The upstream's `max-hops`.
    pub max_hops: u32,
}

/// Why a link between exchanges does not take a message that its binding matches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Barrier {
    /// The message has crossed as many links as `max-hops` allows.
    OutOfHops,
    /// A link has taken the message out of the downstream's vhost before.
    BeenThere,
}

/// The links that a message has crossed, as its header `x-received-from` records them.
///
/// Dead-lettering and shovels keep that header. So a ring with a link between exchanges always comes to an end.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Passage(Option<Arc<Record>>);

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
struct Record {
    hops: u32,
    sites_left: BTreeSet<Site>,
    queue_links: BTreeSet<usize>,
}

impl Passage {
    /// How many hops count against `max-hops`.
    pub fn hops(&self) -> u32 {
        self.0.as_ref().map_or(0, |record| record.hops)
    }

    /// The passage after a link between exchanges, unless that refuses the message.
    pub fn across(&self, link: Crossing) -> Result<Self, Barrier> {
        let mut record = self.record();
        if record.sites_left.contains(&link.downstream) {
            return Err(Barrier::BeenThere);
        }
        if record.hops >= link.max_hops {
            return Err(Barrier::OutOfHops);
        }
        record.hops += 1;
        record.sites_left.insert(link.upstream);
        Ok(Self(Some(record.into())))
    }

    /// The passage after the link between queues that has this number. It refuses nothing, and counts as a hop once.
    #[must_use]
    pub fn across_queues(&self, link: usize) -> Self {
        let mut record = self.record();
        if record.queue_links.insert(link) {
            record.hops = record.hops.saturating_add(1);
        }
        Self(Some(record.into()))
    }

    /// The same, but all passages that have used up `most_hops` are equal, since no link takes any of them.
    #[must_use]
    pub fn up_to(self, most_hops: u32) -> Self {
        if self.hops() < most_hops {
            return self;
        }
        Self((most_hops > 0).then(|| Record { hops: most_hops, ..Record::default() }.into()))
    }

    fn record(&self) -> Record {
        self.0.as_deref().cloned().unwrap_or_default()
    }
}

/// A binding on its way upstream, as its argument `x-bound-from` records it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Climb {
    links_left: u32,
    sites_left: BTreeSet<Site>,
}

impl Climb {
    /// That of a binding with these arguments: one that a client made, or one that a link has brought here.
    pub fn of(arguments: &crate::model::Fields) -> Self {
        let hops = arguments.get(super::BOUND_FROM).and_then(|stops| stops[0]["hops"].as_u64());
        let links_left = hops.and_then(|hops| u32::try_from(hops.saturating_sub(1)).ok()).unwrap_or(u32::MAX);
        Self { links_left, sites_left: BTreeSet::new() }
    }

    /// The climb once the link has made the binding at its upstream. `None` if it does not.
    pub fn across(&self, link: Crossing) -> Option<Self> {
        if self.sites_left.contains(&link.upstream) {
            return None;
        }
        let links_left = self.links_left.min(link.max_hops).checked_sub(1)?;
        let mut sites_left = self.sites_left.clone();
        sites_left.insert(link.downstream);
        Some(Self { links_left, sites_left })
    }

    /// Whether it gets everywhere that another climb from the same exchange does.
    pub fn outdoes(&self, other: &Self) -> bool {
        self.links_left >= other.links_left && self.sites_left.is_subset(&other.sites_left)
    }
}
