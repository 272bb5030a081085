//! Calls about the limits of users.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::{Call, Client};
use crate::model::Fields;
use crate::operation::Operation;

/// Calls about [the limits of users](https://www.rabbitmq.com/docs/user-limits).
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// use lagomorph::api::UserLimit;
///
/// client.user_limits().set("mailer", UserLimit::MaxConnections, 20).call()?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct UserLimits<'c, X>(&'c Client<X>);

/// What can be limited for a user.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum UserLimit {
    /// Connections.
    MaxConnections,
    /// Channels, over all connections.
    MaxChannels,
}

impl UserLimit {
    /// The name that the broker uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::MaxConnections => "max-connections",
            Self::MaxChannels => "max-channels",
        }
    }
}

/// The limits of one user.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UserLimitSet {
    /// The user.
    pub user: String,
    /// Each limit by its name. A negative one means no limit.
    #[serde(default)]
    pub value: Fields,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl<X> Client<X> {
    /// Calls about the limits of users.
    pub fn user_limits(&self) -> UserLimits<'_, X> {
        UserLimits(self)
    }
}

impl<X> UserLimits<'_, X> {
    /// The limits of every user who has some.
    pub fn list(&self) -> Call<X, Vec<UserLimitSet>> {
        self.0.list(Operation::get(["user-limits"]))
    }

    /// One user's limits, by name.
    pub fn get(&self, user: impl AsRef<str>) -> Call<X, Fields> {
        let sets = self.0.list::<UserLimitSet>(Operation::get(["user-limits", user.as_ref()]));
        sets.map(|sets| sets.into_iter().next().map(|set| set.value).unwrap_or_default())
    }

    /// Sets a limit.
    pub fn set(&self, user: impl AsRef<str>, limit: UserLimit, value: u64) -> Call<X, ()> {
        self.0.command(Operation::put(["user-limits", user.as_ref(), limit.as_str()]).json(json!({ "value": value })))
    }

    /// Removes a limit, if it is set.
    pub fn clear(&self, user: impl AsRef<str>, limit: UserLimit) -> Call<X, ()> {
        self.0.command(Operation::delete(["user-limits", user.as_ref(), limit.as_str()]))
    }
}
