//! Calls about permissions and topic permissions.

use http::Method;
use serde_json::json;

use crate::client::{Call, Client};
use crate::error::ApiError;
use crate::model::{Permission, TopicPermission};
use crate::operation::Operation;

/// Calls about [what users may do](https://www.rabbitmq.com/docs/access-control#authorisation) in a vhost.
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// use lagomorph::api::Permission;
///
/// let permission = Permission::new("mailer").read("^mail[.]").write("^events$");
/// client.vhost("shop").permissions().put(&permission).call()?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Permissions<'c, X>(&'c Client<X>);

/// Calls about [topic permissions](https://www.rabbitmq.com/docs/access-control#topic-authorisation).
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// use lagomorph::api::TopicPermission;
///
/// client.topic_permissions().put(&TopicPermission::new("mailer", "events").write("^mail[.]")).call()?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct TopicPermissions<'c, X>(&'c Client<X>);

impl<X> Client<X> {
    /// Calls about permissions.
    pub fn permissions(&self) -> Permissions<'_, X> {
        Permissions(self)
    }

    /// Calls about topic permissions.
    pub fn topic_permissions(&self) -> TopicPermissions<'_, X> {
        TopicPermissions(self)
    }
}

impl<X> Permissions<'_, X> {
    /// The permissions in the client's vhost.
    pub fn list(&self) -> Call<X, Vec<Permission>> {
        self.0.list(Operation::get(["vhosts", &self.0.vhost, "permissions"]))
    }

    /// The permissions in every vhost.
    pub fn list_all_vhosts(&self) -> Call<X, Vec<Permission>> {
        self.0.list(Operation::get(["permissions"]))
    }

    /// One user's permissions, in every vhost.
    pub fn list_of_user(&self, user: impl AsRef<str>) -> Call<X, Vec<Permission>> {
        self.0.list(Operation::get(["users", user.as_ref(), "permissions"]))
    }

    /// One user's permission.
    pub fn get(&self, user: impl AsRef<str>) -> Call<X, Permission> {
        self.0.object(Operation::get(["permissions", &self.0.vhost, user.as_ref()]))
    }

    /// Grants a permission, in place of the one that the user had.
    pub fn put(&self, permission: &Permission) -> Call<X, ()> {
        let Permission { user, vhost, configure, write, read, .. } = permission;
        let body = json!({ "configure": configure, "write": write, "read": read });
        self.0.command(
            self.0.in_vhost_of(vhost.as_deref(), |vhost| Operation::put(["permissions", vhost, user])).json(body),
        )
    }

    /// Shuts a user out of the vhost.
    pub fn delete(&self, user: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(Operation::delete(["permissions", &self.0.vhost, user.as_ref()]))
    }
}

impl<X> TopicPermissions<'_, X> {
    /// The topic permissions in the client's vhost.
    pub fn list(&self) -> Call<X, Vec<TopicPermission>> {
        self.0.list(Operation::get(["vhosts", &self.0.vhost, "topic-permissions"]))
    }

    /// The topic permissions in every vhost.
    pub fn list_all_vhosts(&self) -> Call<X, Vec<TopicPermission>> {
        self.0.list(Operation::get(["topic-permissions"]))
    }

    /// One user's topic permissions, in every vhost.
    pub fn list_of_user(&self, user: impl AsRef<str>) -> Call<X, Vec<TopicPermission>> {
        self.0.list(Operation::get(["users", user.as_ref(), "topic-permissions"]))
    }

    /// One user's topic permissions in the client's vhost. Having none is "not found".
    pub fn get_all(&self, user: impl AsRef<str>) -> Call<X, Vec<TopicPermission>> {
        self.0.list(Operation::get(["topic-permissions", &self.0.vhost, user.as_ref()]))
    }

    /// One user's permission on one exchange.
    pub fn get(&self, user: impl AsRef<str>, exchange: impl AsRef<str>) -> Call<X, TopicPermission> {
        let exchange = exchange.as_ref();
        let operation = Operation::get(["topic-permissions", &self.0.vhost, user.as_ref(), exchange]);
        let (absent, exchange) = (
            ApiError::absent(Method::GET, operation.path(), "the user has no topic permission for this exchange"),
            exchange.to_owned(),
        );
        // The broker ignores the exchange, and lists them all.
        self.0
            .list::<TopicPermission>(operation)
            .then(move |all| Ok(all?.into_iter().find(|own| own.exchange == exchange).ok_or(absent)?))
    }

    /// Grants a permission, in place of the one that the user had on that exchange.
    pub fn put(&self, permission: &TopicPermission) -> Call<X, ()> {
        let TopicPermission { user, vhost, exchange, write, read, .. } = permission;
        let body = json!({ "exchange": exchange, "write": write, "read": read });
        self.0.command(
            self.0.in_vhost_of(vhost.as_deref(), |vhost| Operation::put(["topic-permissions", vhost, user])).json(body),
        )
    }

    /// Lifts a user's restrictions on one exchange.
    pub fn delete(&self, user: impl AsRef<str>, exchange: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(Operation::delete(["topic-permissions", &self.0.vhost, user.as_ref(), exchange.as_ref()]))
    }

    /// Lifts a user's restrictions on every exchange of the client's vhost.
    pub fn delete_all(&self, user: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(Operation::delete(["topic-permissions", &self.0.vhost, user.as_ref()]))
    }
}
