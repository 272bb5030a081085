//! The text of each queue and exchange. It is whole for as long as the page has room.

use lagomorph_analysis::{Explainer, Explanation, Subject, Topology, TopologyError};

use crate::render::explain::{self, Extent};

/// The first search for the keys that reach a queue goes this far upstream.
const NEAREST_EXCHANGES: usize = 8;
/// Every object may have this much text.
const OWN_BYTES: usize = 2_000;
/// Longer texts share this much. Without a limit, the page of a chain of exchanges would grow with its square.
const SHARED_BYTES: usize = 2_000_000;
/// A second search is charged at least this, since it takes time even if it finds little.
const BYTES_PER_SEARCH: usize = 2_000;
/// About what one entry in a list of senders takes.
const BYTES_PER_SENDER: usize = 6;

pub struct Explanations<'a> {
    explainer: Explainer<'a>,
    shared_bytes_left: usize,
}

pub struct Explained {
    pub explanation: Explanation,
    /// What `lagomorph explain` prints, without the colours and the routes.
    pub text: String,
    /// The page had no room for all of it.
    pub is_cut: bool,
}

impl<'a> Explanations<'a> {
    pub fn new(topology: &'a Topology) -> Self {
        Self {
            // The page lists the routes from its edges, in full and as links.
            explainer: Explainer::new(topology).nearest_exchanges(NEAREST_EXCHANGES).without_routes(),
            shared_bytes_left: SHARED_BYTES,
        }
    }

    pub fn of(&mut self, subject: &Subject) -> Result<Explained, TopologyError> {
        let explanation = self.search(subject)?;
        let whole = plain_text(&explanation, Extent::Whole);
        let excess = whole.len().saturating_sub(OWN_BYTES);
        if excess <= self.shared_bytes_left {
            self.shared_bytes_left -= excess;
            return Ok(Explained { text: whole, is_cut: explanation.abridged, explanation });
        }
        let brief = plain_text(&explanation, Extent::Brief);
        Ok(Explained { is_cut: explanation.abridged || brief != whole, text: brief, explanation })
    }

    fn search(&mut self, subject: &Subject) -> Result<Explanation, TopologyError> {
        let nearest = self.explainer.object(subject)?;
        if !nearest.abridged || self.shared_bytes_left < BYTES_PER_SEARCH {
            return Ok(nearest);
        }
        let full = self.explainer.object_in_full(subject)?;
        let senders: usize = full.arrivals.iter().map(|arrival| arrival.senders.len().max(1)).sum();
        let cost = BYTES_PER_SEARCH.max(senders * BYTES_PER_SENDER);
        self.shared_bytes_left = self.shared_bytes_left.saturating_sub(cost);
        Ok(full)
    }
}

fn plain_text(explanation: &Explanation, extent: Extent) -> String {
    let mut text = Vec::with_capacity(OWN_BYTES / 2);
    // Writing to memory cannot fail.
    drop(explain::write_to_extent(&mut text, explanation, extent));
    let text = String::from_utf8(text).unwrap_or_default();
    if text.contains('\x1b') { anstream::adapter::strip_str(&text).to_string() } else { text }
}
