//! Calls about users.

use http::Method;
use serde_json::json;

use crate::client::{Call, Client};
use crate::error::ApiErrorKind;
use crate::listing::{Identity, Listed, Listing};
use crate::model::User;
use crate::names::Names;
use crate::operation::Operation;
use crate::rules::name::ROUTES_BESIDE_USERS;
use crate::rules::password::Algorithm;
use crate::secret::Secret;

/// Calls about [users](https://www.rabbitmq.com/docs/access-control) in the broker's own database.
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// # let password = "";
/// client.users().put("grafana", password, &["monitoring"]).call()?;
/// for user in client.users().list_without_permissions().call()? {
///     println!("{} may enter no vhost", user.name);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Users<'c, X>(&'c Client<X>);

impl Listed for User {
    fn identity(&self) -> Identity {
        Identity { vhost: None, name: self.name.clone() }
    }
}

impl<X> Client<X> {
    /// Calls about users.
    pub fn users(&self) -> Users<'_, X> {
        Users(self)
    }
}

impl<X> Users<'_, X> {
    /// Every user.
    pub fn list(&self) -> Listing<X, User> {
        Listing::new(self.0, Operation::get(["users"]))
    }

    /// The users who may enter no vhost.
    pub fn list_without_permissions(&self) -> Call<X, Vec<User>> {
        self.0.list(Operation::get(["users", "without-permissions"]))
    }

    /// One user.
    pub fn get(&self, name: impl AsRef<str>) -> Call<X, User> {
        self.0.object(about(Method::GET, name.as_ref()))
    }

    /// The name and tags of the user who is calling.
    pub fn current(&self) -> Call<X, User> {
        self.0.object(Operation::get(["whoami"]))
    }

    /// Creates a user, or replaces the password and tags of one. Only a salted SHA-256 hash of the password
    /// is sent, so the broker's password validator does not see it.
    pub fn put(&self, name: impl AsRef<str>, password: impl Into<Secret>, tags: impl Names) -> Call<X, ()> {
        let (password, salt) = (password.into(), self.0.entropy().u32(..).to_be_bytes());
        let body = json!({
            "tags": tags.into_names(),
            "password_hash": Algorithm::Sha256.hash(salt, password.expose()),
            "hashing_algorithm": Algorithm::Sha256.name(),
        });
        let empty = password.expose().is_empty();
        let operation =
            about(Method::PUT, name.as_ref()).json(body).refuse_if(empty, || "the password is empty".into());
        self.0.workflow(|client| async move {
            match client.command(operation.clone()).await {
                // The broker looks for the user and then adds it, and another call came in between. It is there now.
                Err(error) if error.api_kind() == Some(ApiErrorKind::Conflict) => client.command(operation).await,
                outcome => outcome,
            }
        })
    }

    /// Replaces a user's tags. The broker clears a password that is not sent, so this reads the hash and sends it back.
    pub fn set_tags(&self, name: impl AsRef<str>, tags: impl Names) -> Call<X, ()> {
        let (name, tags) = (name.as_ref().to_owned(), tags.into_names());
        self.0.workflow(|client| async move {
            let User { password_hash, hashing_algorithm, .. } = client.users().get(&name).await?;
            let operation = about(Method::PUT, &name).refuse_if(password_hash.is_none(), || {
                format!(
                    "the broker did not show the hash of {name:?}, so new tags would clear the password; put \
                     the user again, with a password and the tags"
                )
            });
            let body = json!({ "tags": tags, "password_hash": password_hash, "hashing_algorithm": hashing_algorithm });
            client.declare(operation, body, json!({})).await
        })
    }

    /// Deletes several users at once. Names that do not exist are ignored.
    pub fn delete_many(&self, names: impl Names) -> Call<X, ()> {
        self.0.command(
            Operation::post(["users", "bulk-delete"]).json(json!({ "users": names.into_names() })).safe_to_repeat(true),
        )
    }

    /// Deletes a user and closes their connections.
    pub fn delete(&self, name: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(about(Method::DELETE, name.as_ref()))
    }
}

fn about(method: Method, name: &str) -> Operation {
    Operation::new(method, ["users"]).segment_beside(name, ROUTES_BESIDE_USERS)
}
