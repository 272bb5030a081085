//! The user that a migration makes for itself.
//!
//! Applications often share the login of whoever runs the migration, so that user must be fenced like any other. And
//! only an impersonator may move a message that carries somebody's `user_id`.

use super::state::{MOMENT, Run};
use crate::credentials::Credentials;
use crate::error::Result;
use crate::migrate::amqp::Amqp;
use crate::migrate::outcome::is_outage;
use crate::model::Permission;
use crate::transport::AsyncTransport;

/// With `monitoring`, it is told which node it talks to.
const TAGS: [&str; 2] = ["monitoring", "impersonator"];
/// Another node may hear of a new user a little later.
const LOGIN_ATTEMPTS: u32 = 4;

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    /// On a broker that takes no login from its own database, the user who runs the migration stands in.
    pub async fn hire_courier(&mut self) -> Result<()> {
        // This also closes the connections of a run that is frozen with messages in hand.
        self.dismiss_courier().await?;
        // A vhost at its limit of connections looks like an outage, and must not keep a run from being given up.
        let has_nothing_to_move = self.record.is_going_back && !self.may_have_diverted;
        match self.make_courier().await {
            Err(error) if !is_outage(&error) || has_nothing_to_move => {
                tracing::warn!(%error, "cannot make a temporary user, so the migration goes on as the one who runs it");
                self.dismiss_courier().await?;
                self.courier = self.admin.clone();
                self.stand_in = Some(self.admin.users().current().await?.name);
                Ok(())
            }
            outcome => outcome,
        }
    }

    async fn make_courier(&mut self) -> Result<()> {
        let name = &self.scaffold.name;
        let password = self.amqp.new_password()?;
        self.admin.users().put(name, password.clone(), TAGS).await?;
        self.admin.permissions().put(&Permission::unrestricted(name)).await?;
        let login = Credentials::password(name, password.clone());
        self.courier = self.admin.reconfigured(self.admin.shared.config.clone().with_credentials(login)?);
        let mut attempts = 1;
        loop {
            let mut outcome = self.courier.users().current().await.map(drop);
            if outcome.is_ok() {
                outcome = self.amqp.log_in(name, &password).await;
            }
            if outcome.is_ok() || attempts == LOGIN_ATTEMPTS {
                return outcome;
            }
            attempts += 1;
            self.admin.sleep(MOMENT).await?;
        }
    }

    pub async fn dismiss_courier(&mut self) -> Result<()> {
        self.amqp.log_out().await;
        self.admin.users().delete(&self.scaffold.name).optional().await.map(drop)
    }
}
