//! What the broker does with arguments and policies, by version and by type of queue.
//!
//! At most one policy and one operator policy apply to a queue. They are merged, and the result then meets the queue's
//! own arguments, key by key. [`PolicySet`] does all of that for one vhost, and gives [`QueueSettings`]:
//!
//! ```
//! use lagomorph_core::api::{Fields, Policy};
//! use lagomorph_core::rules::{DeliveryLimit, Effective, NEWEST_TESTED, PolicySet, QueueKind};
//!
//! let policies = [Policy::new("cap", r"^orders\.").set("max-length", 10)];
//! let mut arguments = Fields::default();
//! arguments.set("x-max-length", 500);
//!
//! let vhost = PolicySet::new(NEWEST_TESTED, &policies, []);
//! let settings = vhost.queue_settings("orders.new", QueueKind::Quorum, &arguments);
//! assert_eq!(settings.max_length, Effective::Set(10));
//! assert_eq!(settings.delivery_limit, DeliveryLimit::Returns(20));
//! ```
//!
//! If the broker has already said which definition applies, use [`QueueSettings::resolve`].
//!
//! The steps can also be taken one by one, to learn who set a value:
//!
//! | Step | Type |
//! |---|---|
//! | Which settings there are, and who accepts them | [`Key`], with the table in [`keys`] |
//! | Which policy applies | [`Chooser`] makes a [`Choice`] |
//! | Which value wins | [`Settings::resolve`] |
//! | What the queue then does with a message | [`Behaviour`] |
//!
//! [`KeyPattern`] says which routing keys a binding accepts, [`routing`] where a message goes from an exchange, and
//! [`permissions`] what a user may do.

pub mod amqp10;
pub mod built_in;
pub mod federation;
pub mod keys;
pub mod name;
pub mod password;
pub mod permissions;
pub mod redeclaration;
pub mod routing;
pub mod shovel;
pub mod uri;
pub mod validity;

mod choice;
mod delivery_limit;
mod effective;
mod fate;
mod key;
mod mirroring;
mod pattern;
mod policy_set;
mod queue_kind;
mod resolve;
mod topic;
mod values;
mod versions;

pub use choice::{Choice, Chooser, Match, PolicyId};
pub use delivery_limit::DeliveryLimit;
pub use effective::{DeadLetterRoute, DeadLetterStrategy, Effective, Overflow, QueueSettings};
pub use fate::{Admission, Behaviour, Capacity, Consumer, Death, Doubt, Fill, Sender};
pub use key::{Conflict, Key};
pub use mirroring::MirroringFault;
pub use pattern::Pattern;
pub use policy_set::PolicySet;
pub use queue_kind::QueueKind;
pub use resolve::{Offer, Resolved, Settings};
pub use topic::{KeyPattern, Token, has_wildcard, words};
pub use validity::Flaw;
pub use values::Values;
pub(crate) use versions::drops_a_commit_to_no_queue;
pub use versions::{NEWEST_TESTED, share_rules};
