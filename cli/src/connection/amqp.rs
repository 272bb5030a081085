//! Reaching the same broker over AMQP.

use lagomorph::amqp::{Address, Config};
use lagomorph::{Secret, blocking};

use super::Connection;
use super::settings::Settings;
use crate::failure::Failure;
use crate::text_file;

impl Connection {
    /// The configuration for `--amqp-url`, or else for the management URL's host. The management settings fill its gaps.
    pub fn amqp(
        &self,
        url: Option<&Secret>,
        vhost: Option<&str>,
        client: &blocking::Client,
    ) -> Result<Config, Failure> {
        let settings = self.settings(None)?;
        let address = self.amqp_address(url, &settings, client)?;
        if let (Some(in_flag), Some(in_url)) = (vhost, address.vhost())
            && in_flag != in_url
        {
            return Err(Failure::input(
                "--vhost and --amqp-url name different vhosts; make them agree, or leave the vhost out of the URL",
            ));
        }
        let password = password_of(&settings);
        let mut config = address.into_config(settings.username(), password, vhost.unwrap_or(client.vhost_name()));
        if config.uses_tls() {
            if let Some(certificate) = settings.certificate()? {
                config = config.with_certificate(certificate);
            }
            if let Some(path) = &settings.ca_file {
                config = config.with_ca_pem(text_file::read(path)?);
            }
        }
        if let Some(timeout) = self.timeout {
            config = config.with_timeout(timeout);
        }
        Ok(config)
    }

    /// The same, as the user of the management API, whichever user the AMQP URL names.
    pub fn amqp_with_the_same_login(&self, url: Option<&Secret>, client: &blocking::Client) -> Result<Config, Failure> {
        let settings = self.settings(None)?;
        let config = self.amqp(url, None, client)?.with_vhost(client.vhost_name());
        Ok(config.with_login(settings.username(), password_of(&settings)))
    }

    /// The address in `--amqp-url`, or else in its variable.
    pub fn named_amqp_address(&self, flag: Option<&Secret>) -> Result<Option<Address>, Failure> {
        let variable = self.variable("RABBITMQ_AMQP_URL")?;
        let Some(url) = flag.map(Secret::expose).or(variable.as_deref()) else { return Ok(None) };
        Address::new(url).map(Some).map_err(|error| Failure::input(format_args!("--amqp-url: {error}")))
    }

    fn amqp_address(
        &self,
        flag: Option<&Secret>,
        settings: &Settings,
        client: &blocking::Client,
    ) -> Result<Address, Failure> {
        if let Some(address) = self.named_amqp_address(flag)? {
            return Ok(address);
        }
        Address::beside(settings.url(), &client.overview().call()?).ok_or_else(|| {
            let protocol = if settings.url().starts_with("https") { "amqp/ssl" } else { "amqp" };
            Failure::input(format_args!("the broker shows this user no `{protocol}` listener, so --amqp-url is needed"))
        })
    }
}

/// Over AMQP, an OAuth 2 token goes in place of the password.
fn password_of(settings: &Settings) -> Secret {
    settings.token.clone().unwrap_or_else(|| settings.password())
}
