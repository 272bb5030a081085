//! The releases at which a rule about settings changed.

use crate::Version;

/// The newest release that these rules were checked on. Assume it when a broker's version is not known.
pub const NEWEST_TESTED: Version = Version::new(4, 2, 0);

/// Removed mirroring, gave quorum queues a default delivery limit, and made -1 mean no limit.
pub(super) const V4_0: Version = Version::new(4, 0, 0);

/// From here on, a delivery limit that is not an integer is taken to give way to the default. That is so on 4.2.5 and
/// not on 4.1.3. The releases between them are given the reading under which more messages are at risk.
pub(super) const V4_1_4: Version = Version::new(4, 1, 4);

/// Its rules are taken from its release notes and its documentation, and have not been checked on a broker.
pub(super) const V4_3: Version = Version::new(4, 3, 0);

/// Whether two releases choose policies and resolve settings alike.
pub fn share_rules(one: Version, other: Version) -> bool {
    [V4_0, V4_1_4, V4_3].into_iter().all(|change| (one < change) == (other < change))
}

/// Whether a transaction is confirmed although its queue was deleted before the commit. That is so on 3.13.7 and 4.1.3,
/// and 4.2.5 fails it. The releases between are given the reading under which messages are at risk.
pub(crate) fn drops_a_commit_to_no_queue(version: Version) -> bool {
    version < Version::new(4, 2, 5)
}

/// Whether topic permissions hold for the keys in a message's `CC` and `BCC` headers. They do not on 3.13.7.
pub fn checks_copy_keys(version: Version) -> bool {
    version >= Version::new(4, 1, 0)
}

/// Whether a name stands for itself where it fills a variable of a topic permission. That is so on 4.2.5, for which
/// [`NEWEST_TESTED`] stands, and on 4.1.3 a dot in it matches anything. The releases between get the wider reading.
pub(super) fn escapes_variables(version: Version) -> bool {
    version == NEWEST_TESTED || version >= Version::new(4, 2, 5)
}
