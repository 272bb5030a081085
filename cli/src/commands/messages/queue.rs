//! Opening the queue whose messages an action works on.

use clap::builder::NonEmptyStringValueParser;
use lagomorph::amqp::{self, DeadLetters};
use lagomorph::dead_letter::DeliveryLimit;
use lagomorph::{Secret, blocking};
use lagomorph_analysis::{Recovery, Source};

use super::filters::Filters;
use crate::connection::Connection;
use crate::failure::Failure;
use crate::output;
use crate::project::{Project, ProjectArgs};

#[derive(clap::Args)]
pub struct QueueArgs {
    /// The queue that holds the messages
    #[arg(long = "queue", id = "queue", value_name = "QUEUE", value_parser = NonEmptyStringValueParser::new())]
    pub name: String,
    #[command(flatten)]
    broker: BrokerArgs,
}

#[derive(clap::Args)]
pub struct BrokerArgs {
    /// The vhost [default: that of --amqp-url, or /]
    #[arg(long)]
    pub vhost: Option<String>,
    /// The broker's AMQP URL, such as amqp://mq.example:5672 [env: RABBITMQ_AMQP_URL] [default: the management URL's
    /// host and login]
    #[arg(long, value_name = "URL")]
    pub amqp_url: Option<Secret>,
    #[command(flatten)]
    project: ProjectArgs,
    /// Go ahead where a message could be lost, or with no management API to check that
    #[arg(long)]
    pub force: bool,
}

/// The chosen messages of a queue. The connection is closed when this is dropped.
pub struct OpenQueue {
    pub letters: DeadLetters,
    pub vhost: String,
    pub link: Link,
}

pub struct OpenBroker {
    pub link: Link,
    /// `None` if `--force` has the run go on without one.
    pub survey: Option<Recovery>,
    pub vhost: String,
}

/// A connection that is closed when this is dropped.
pub struct Link(pub amqp::Connection);

impl QueueArgs {
    /// Surveys the vhost and connects to it. No message is fetched yet.
    pub fn open(&self, filters: &Filters, connection: &Connection) -> Result<OpenQueue, Failure> {
        let filter = filters.filter()?;
        let queue = self.broker.open_queue(&self.name, None, connection)?;
        // A queue that cannot be counted fails the action itself, with a better reason.
        if queue.letters.consumers().call().is_ok_and(|consumers| consumers > 0) {
            output::note(format_args!(
                "note: {:?} has consumers, and this passes over the messages that they hold. A poison message is \
                 nearly always among those, so stop the consumers to reach it",
                self.name
            ));
        }
        Ok(OpenQueue { letters: queue.letters.filter(filter).limit(filters.limit.unwrap_or(u64::MAX)), ..queue })
    }
}

impl BrokerArgs {
    /// Every message of a queue.
    pub fn open_queue(
        &self,
        name: &str,
        usual_vhost: Option<&str>,
        connection: &Connection,
    ) -> Result<OpenQueue, Failure> {
        let OpenBroker { link, survey, vhost } = self.open(usual_vhost, connection)?;
        let letters = match survey {
            Some(survey) => link.0.dead_letters(name, survey),
            None => link.0.dead_letters(name, DeliveryLimit::Unknown),
        };
        Ok(OpenQueue { letters: letters.force(self.force), vhost, link })
    }

    /// Surveys the vhost of `--vhost`, or else `usual_vhost` or that of the URL, and connects to it.
    pub fn open(&self, usual_vhost: Option<&str>, connection: &Connection) -> Result<OpenBroker, Failure> {
        let project = self.project.read(Source::DEFAULT_LIMIT)?;
        let client = connection.client(None)?;
        let config = connection.amqp(self.amqp_url.as_ref(), self.vhost.as_deref().or(usual_vhost), &client)?;
        let vhost = config.vhost().to_owned();
        let survey = self.survey(&client.vhost(&vhost), &project)?;
        Ok(OpenBroker { link: Link(amqp::connect(config).call()?), survey, vhost })
    }

    /// `None` if the survey fails, and `--force` says to go on without it.
    fn survey(&self, client: &blocking::Client, project: &Project) -> Result<Option<Recovery>, Failure> {
        match Recovery::survey_with(client, project.loader()).call() {
            Ok(survey) => Ok(Some(survey)),
            Err(error) if self.force => {
                output::note(format_args!(
                    "warning: the queues' limits and routes are not checked, since the management API cannot be \
                     read: {error}"
                ));
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // The work is done, and a broker that has gone meanwhile changes nothing about it.
        drop(self.0.close().call());
    }
}
