//! A shovel or a federation link that the broker does not let work.

use lagomorph_core::model::{Place, Subject};
use lagomorph_core::rules::permissions::Need;

use super::objects::VhostId;

#[derive(Debug)]
pub(crate) struct LinkRefusal {
    /// The shovel or the upstream.
    pub link: Subject,
    pub place: Option<Place>,
    /// The setting that has the URI.
    pub setting: String,
    /// Where that URI leads.
    pub vhost: VhostId,
    pub user: String,
    pub lack: Lack,
}

#[derive(Debug)]
pub(crate) enum Lack {
    Vhost,
    Right { need: Need, pattern: String },
}
