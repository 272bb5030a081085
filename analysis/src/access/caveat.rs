//! Why an answer about access may be incomplete.

use std::fmt;

use lagomorph_core::model::Subject;
use serde::{Serialize, Serializer};

use super::principal::Principal;

/// Something that is not known, and that may hide a user who has access. It serialises in words.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Caveat {
    /// The source lacks the permissions of this vhost, or some of them.
    UnseenPermissions(Subject),
    /// It lacks the topic permissions, so users may be listed whom those keep out.
    UnseenTopicPermissions(Subject),
    /// A pattern could not be evaluated, or no message was found that takes a route.
    MayWrite(Principal),
    /// A pattern could not be evaluated.
    MayRead(Principal),
    /// A pattern could not be evaluated.
    MayEavesdrop(Principal),
    /// Whether a user's messages get into this queue was not decided.
    MayReach(Subject),
    /// This pattern could not be evaluated on some names.
    Pattern(String),
    /// Messages come to this object from a place that is not among the sources.
    FedFromOutside(Subject),
    /// Where messages go from this object is not known.
    BlindSpot(Subject),
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnseenPermissions(vhost) => write!(f, "the source does not show the permissions in {vhost:#}"),
            Self::UnseenTopicPermissions(vhost) => {
                write!(f, "the source does not show the topic permissions in {vhost:#}")
            }
            Self::MayWrite(user) => write!(f, "it is not known whether `{user}` can get a message in"),
            Self::MayRead(user) => write!(f, "it is not known whether `{user}` may consume"),
            Self::MayEavesdrop(user) => write!(f, "it is not known whether `{user}` can get copies"),
            Self::MayReach(queue) => write!(f, "it is not known whether the user can get a message into {queue:#}"),
            Self::Pattern(pattern) => write!(f, "the pattern `{pattern}` cannot be evaluated"),
            Self::FedFromOutside(object) => {
                write!(f, "messages come to {object:#} from outside the source, and who sends them is not known")
            }
            Self::BlindSpot(object) => write!(f, "where messages go from {object:#} is not known"),
        }
    }
}

impl Serialize for Caveat {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
