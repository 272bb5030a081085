//! Finds the shovels and federation links that are not running.

use std::collections::HashSet;
use std::time::Duration;

use super::down_link::{DownLink, LinkState};
use super::vitals::{Blind, Part, Vitals};
use crate::api::{FederationLink, ShovelStatus};
use crate::capture::permitted;
use crate::client::Client;
use crate::error::Result;
use crate::flow::InFlow;
use crate::model::{Parameter, Subject, SubjectKind};
use crate::redact;
use crate::version::Version;

/// A sound link that has just been made is running by then.
const TIME_TO_START: Duration = Duration::from_secs(1);

/// Adds the declared shovels and the links that are down.
pub(super) async fn add_to(client: &Client<InFlow>, vitals: &mut Vitals) -> Result<()> {
    let mut outcome = Links::read(client, vitals.vhost.is_some()).await;
    let may_only_be_new = |link: &DownLink| matches!(link.state, LinkState::Starting | LinkState::Unlisted);
    if outcome.as_ref().is_ok_and(|links| links.down().iter().any(may_only_be_new)) {
        client.sleep(TIME_TO_START).await?;
        outcome = Links::read(client, vitals.vhost.is_some()).await;
    }
    let Some(links) = vitals.or_blind(Part::Links, outcome.map(Some))? else { return Ok(()) };
    vitals.down_links = links.down();
    let blind = links.blind(vitals);
    vitals.blind.extend(blind);
    vitals.routes.parameters = links.declared.unwrap_or_default();
    for shovel in &mut vitals.routes.parameters {
        redact::uris(&mut shovel.value);
    }
    Ok(())
}

struct Links {
    /// `None` if the user may not read parameters.
    declared: Option<Vec<Parameter>>,
    /// `None` without the plugin that lists them.
    shovels: Option<Vec<ShovelStatus>>,
    federation: Option<Vec<FederationLink>>,
}

impl Links {
    async fn read(client: &Client<InFlow>, in_one_vhost: bool) -> Result<Self> {
        let (declared, shovels, federation) = if in_one_vhost {
            (client.parameters().list(Parameter::SHOVEL), client.shovels().statuses(), client.federation().links())
        } else {
            let declared = client.parameters().list_of_component(Parameter::SHOVEL);
            (declared, client.shovels().statuses_all_vhosts(), client.federation().links_all_vhosts())
        };
        Ok(Self {
            declared: permitted(declared.await)?.ok(),
            shovels: shovels.optional().await?,
            federation: federation.optional().await?,
        })
    }

    fn down(&self) -> Vec<DownLink> {
        let mut down = Vec::new();
        if let Some(shovels) = &self.shovels {
            // A shovel that has moved to another node can be listed for both.
            let mut judged: HashSet<_> = shovels.iter().filter(|own| own.is_running()).map(subject_of).collect();
            let listed = shovels
                .iter()
                .map(|own| (subject_of(own), LinkState::reported(own.state.as_deref(), own.reason.as_deref())));
            let declared = self.declared.iter().flatten().map(|own| (own.subject(), LinkState::Unlisted));
            for (link, state) in listed.chain(declared) {
                if judged.insert(link.clone()) {
                    down.push(DownLink { link, feeds: None, state });
                }
            }
        }
        for link in self.federation.iter().flatten().filter(|link| link.status.as_deref() != Some("running")) {
            let object = |kind, name: &Option<String>| Some(Subject::new(kind, &link.vhost, name.as_ref()?));
            down.push(DownLink {
                link: Subject::new(SubjectKind::Parameter, &link.vhost, link.upstream.as_ref().unwrap_or(&link.id)),
                feeds: object(SubjectKind::Exchange, &link.exchange).or(object(SubjectKind::Queue, &link.queue)),
                state: LinkState::reported(
                    link.status.as_deref(),
                    link.extra.text("error").or(link.extra.text("reason")),
                ),
            });
        }
        down.sort_by(|a, b| (&a.link, &a.feeds).cmp(&(&b.link, &b.feeds)));
        down
    }

    fn blind(&self, vitals: &Vitals) -> Vec<Blind> {
        let mut plugins = vitals.nodes.iter().flat_map(|node| node.enabled_plugins.iter().flatten());
        let has_shovel_plugin = plugins.clone().any(|plugin| plugin == "rabbitmq_shovel");
        let has_federation_plugin = plugins.any(|plugin| plugin.ends_with("_federation"));
        let has_shovels = self.declared.as_ref().map_or(has_shovel_plugin, |declared| !declared.is_empty());
        let lists_every_shovel =
            vitals.overview.rabbitmq_version.parse().is_ok_and(|version: Version| version >= Version::new(4, 2, 0));

        let mut blind = Vec::new();
        if self.shovels.is_none() && has_shovels {
            blind.push(Blind::NoPlugin("rabbitmq_shovel_management"));
        }
        if self.shovels.is_some() && self.declared.is_none() && !lists_every_shovel {
            blind.push(Blind::UnlistedShovels);
        }
        if self.federation.is_none() && has_federation_plugin {
            blind.push(Blind::NoPlugin("rabbitmq_federation_management"));
        }
        blind
    }
}

/// A static shovel belongs to no vhost.
fn subject_of(shovel: &ShovelStatus) -> Subject {
    Subject { kind: SubjectKind::Shovel, vhost: shovel.vhost.clone(), name: shovel.name.clone(), cluster: None }
}
