//! A broker's definitions and what it reports about them, in one file that holds no secrets.
//!
//! ```no_run
//! # use lagomorph_core as lagomorph;
//! # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
//! let json = client.capture().call()?.to_json();
//! for missing in lagomorph::Capture::from_json(&json)?.missing {
//!     println!("this user may not read {}", missing.section);
//! }
//! # Ok(()) }
//! ```

mod listings;
mod missing;
mod observations;

pub(crate) use listings::{Readable, exported_exchange};
pub(crate) use missing::permitted;
pub use observations::{ExchangeObservation, LinkObservation, Observations, QueueObservation};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Definitions, Overview};
use crate::client::{Call, Client};
use crate::error::Result;
use crate::model::Gap;
use crate::operation::Operation;
use crate::redact;
use crate::stored::Format;

/// A broker's topology, for analysis without the broker. An unchanged broker gives the same bytes each time.
///
/// It is read in several requests, so a change that happens meanwhile can show in one part and not in another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Capture {
    /// Where it was taken.
    pub broker: Broker,
    /// The cluster's definitions, without password hashes and without the logins in URIs.
    pub definitions: Definitions,
    /// What the broker reported that definitions do not hold.
    pub observations: Observations,
    /// What the user was not allowed to read. An empty section that is named here is unknown, not empty.
    pub missing: Vec<Gap>,
}

/// The broker that a [`Capture`] was taken from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Broker {
    /// The RabbitMQ version, as the broker spells it.
    pub version: String,
    /// The cluster's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_name: Option<String>,
    /// The cluster's id, if the user may read global parameters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
}

impl Capture {
    /// The marker and version of a capture file.
    pub const FORMAT: Format = Format { marker: "lagomorph_capture", version: 1 };

    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(text: &str) -> Result<Self> {
        Ok(Self::FORMAT.read(text)?)
    }

    /// The capture as a versioned file.
    pub fn to_json(&self) -> String {
        Self::FORMAT.write(self)
    }

    /// Removes secrets and fixes the order. It works on the JSON, to reach the fields that no model knows.
    fn normalised(self) -> Result<Self> {
        let mut json = serde_json::json!(self);
        redact::uris(&mut json);
        for section in ["users", "parameters", "global_parameters"] {
            redact::json(&mut json["definitions"][section]);
        }
        for part in ["definitions", "observations"] {
            json[part].as_object_mut().into_iter().flat_map(|sections| sections.values_mut()).for_each(sort);
        }
        sort(&mut json["missing"]);
        Ok(Self::FORMAT.decode(&json)?)
    }
}

fn sort(section: &mut Value) {
    const IDENTITY: [&str; 8] =
        ["vhost", "section", "component", "name", "user", "source", "destination", "routing_key"];
    if let Value::Array(objects) = section {
        objects.sort_by_cached_key(|object| {
            (IDENTITY.map(|key| object[key].as_str().map(str::to_owned)), object.to_string())
        });
    }
}

impl<X> Client<X> {
    /// Captures the whole cluster.
    ///
    /// A user who may not export definitions gets what the listings show, and the rest is named in
    /// [`missing`](Capture::missing). Any failure other than a missing permission fails the capture.
    pub fn capture(&self) -> Call<X, Capture> {
        self.workflow(|client| async move {
            let overview: Overview = client.object(Operation::get(["overview"]).query("disable_stats", true)).await?;
            let export = permitted(client.export_definitions().await)?;
            let queues = client.queues().list_all_vhosts().disable_stats().await?;
            let exchanges = client.exchanges().list_all_vhosts().disable_stats().await?;
            let mut observations = Observations::of(&queues, &exchanges, overview.rabbitmq_version.parse().ok());
            let Readable { definitions, missing } = match export {
                Ok(definitions) => Readable { definitions, missing: Vec::new() },
                Err(_) => Readable::from_listings(&client, &overview, queues, exchanges).await?,
            };
            observations.links = definitions.parameters.iter().filter_map(LinkObservation::of).collect();
            let cluster_id = definitions.cluster_id().map(str::to_owned);
            let broker = Broker { version: overview.rabbitmq_version, cluster_name: overview.cluster_name, cluster_id };
            Capture { broker, definitions, observations, missing }.normalised()
        })
    }
}
