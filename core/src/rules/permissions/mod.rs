//! Which rights the broker checks for each thing that a client does, and whether a user has them.
//!
//! An [`Activity`] lists its [`Need`]s, and a user's [`Grants`] in a vhost say whether each is met:
//!
//! ```
//! use lagomorph_core::model::{Permission, Right};
//! use lagomorph_core::rules::NEWEST_TESTED;
//! use lagomorph_core::rules::permissions::{Activity, Grants};
//!
//! let permission = Permission::new("shop").configure(r"^shop\.").read(r"^shop\.");
//! let grants = Grants::new(NEWEST_TESTED, &permission, []);
//!
//! let declare = Activity::DeclareQueue { queue: "shop.orders".into(), dead_letter_exchange: Some("dlx".into()) };
//! let lacking = declare.needs().into_iter().find(|need| grants.allows(need) == Some(false)).unwrap();
//! assert_eq!((lacking.right, lacking.resource.name()), (Right::Write, "dlx"));
//! ```
//!
//! A verdict of `None` means that a pattern could not be evaluated. A passive declaration takes no right at all.

mod activity;
mod ban;
mod grant;
mod grant_set;
mod grants;
mod links;
mod need;

pub use activity::Activity;
pub use ban::Ban;
pub use grant::{Grant, SERVER_NAMED_QUEUES, pattern_for, widened};
pub use grant_set::{Cover, GrantSet};
pub use grants::Grants;
pub use need::{Need, Resource};

pub use super::versions::checks_copy_keys;
