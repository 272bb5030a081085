//! A broker to connect to, and one connection to it.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use lagomorph_core::declare::{Exchange, Queue};
use lagomorph_core::{ClientCertificate, Result, Secret};

use super::handles::Channel;
use super::properties::Properties;

/// What one URL names.
#[async_trait]
pub trait Node: Send + Sync {
    /// How errors and logs name it. This holds no secret.
    fn address(&self) -> String;

    /// The vhost that the URL names, or else `/`.
    fn vhost(&self) -> &str;

    /// The login that the URL has, or the transport's usual one.
    fn login(&self) -> Login;

    fn uses_tls(&self) -> bool;

    /// How long connecting may take, if the URL says so.
    fn connection_timeout(&self) -> Option<Duration> {
        None
    }

    /// Connects. An option that the transport cannot honour is refused.
    async fn open(&self, options: &Options) -> Result<Box<dyn Link>>;
}

/// Who connects.
#[derive(Clone, PartialEq)]
pub struct Login {
    pub user: String,
    pub password: Secret,
}

/// How to connect. These take the place of what the URL says.
#[derive(Clone)]
pub struct Options {
    pub login: Login,
    /// Whether to log in by the password, even if the URL asks for another way.
    pub by_password: bool,
    pub vhost: String,
    /// The name that the broker lists the connection under.
    pub name: String,
    pub ca_pem: Option<String>,
    pub certificate: Option<ClientCertificate>,
}

/// A connection that is logged in. Dropping it closes it, with all its channels.
///
/// The methods that have a default are about limits that only some transports have.
#[async_trait]
pub trait Link: Send + Sync {
    /// Opens a channel. If all ids are taken, this waits for one.
    async fn channel(&self) -> Result<Channel>;

    fn is_open(&self) -> bool;

    /// Waits until it is no longer open, for whatever reason.
    async fn ended(&self);

    /// Starts to close at once. The future waits until the broker has taken in all that was sent.
    fn close(&self) -> BoxFuture<'_, Result<()>>;

    /// Refuses a queue that has a setting or a binding which the transport cannot honour.
    ///
    /// It is asked before anything is declared, and also where a queue that exists would be used as it is.
    fn check_queue(&self, _queue: &Queue) -> Result<()> {
        Ok(())
    }

    /// The same for an exchange.
    fn check_exchange(&self, _exchange: &Exchange) -> Result<()> {
        Ok(())
    }

    /// Gives the broker a newer password or token of the same user, so that the connection outlasts the old one.
    async fn renew_login(&self, _login: &Login) -> Result<()> {
        Ok(())
    }

    /// Whether the broker has stopped reading, as it does to publishers during a memory or disk alarm.
    fn is_blocked(&self) -> bool {
        false
    }

    /// The most channels that can be open at once.
    fn channel_max(&self) -> u16 {
        u16::MAX
    }

    fn has_free_channel_id(&self) -> bool {
        true
    }

    /// Refuses properties that a publish would refuse for their size.
    fn check_size(&self, _properties: &Properties) -> Result<()> {
        Ok(())
    }

    /// Saves up publishes for as long as the guard lives. It is for those that are all at hand, with no wait between.
    fn burst(&self) -> Box<dyn Send + '_> {
        Box::new(())
    }
}
