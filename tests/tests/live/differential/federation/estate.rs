//! Definitions for several brokers, and what becomes of messages once they are installed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures_lite::future::block_on;
use lagomorph::Operation;
use lagomorph_tests::live;
use serde_json::{Value, json};

use super::brokers::Broker;
use super::prediction::{Prediction, Rests};
use crate::differential::amqp::Amqp;

const SECTIONS: [&str; 5] = ["exchanges", "queues", "bindings", "parameters", "policies"];
/// How long the brokers must stand still, so that a binding or a copy that is under way has time to show.
const QUIET: Duration = Duration::from_secs(1);
/// How long they may stand still and disagree before that counts.
const PATIENCE: Duration = Duration::from_secs(15);
/// A loop that the model missed never stands still.
const DEADLINE: Duration = Duration::from_secs(120);

/// A vhost of one of the brokers.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub broker: usize,
    pub vhost: String,
}

#[derive(Clone)]
struct Entry {
    site: Site,
    section: &'static str,
    fields: Value,
}

#[derive(Default)]
pub struct Estate {
    entries: Vec<Entry>,
}

impl Estate {
    pub fn merged<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        Self { entries: parts.flat_map(|part| part.entries.clone()).collect() }
    }

    pub fn add(&mut self, site: &Site, section: &'static str, mut fields: Value) {
        fields["vhost"] = site.vhost.clone().into();
        self.entries.push(Entry { site: site.clone(), section, fields });
    }

    /// The definitions of each broker.
    pub fn documents(&self, brokers: &[Broker]) -> Vec<Value> {
        let (major, minor) = live::version();
        let mut documents = Vec::new();
        for broker in 0..brokers.len() {
            let sites = self.sites().into_iter().filter(|site| site.broker == broker);
            let vhosts = Vec::from_iter(sites.map(|site| json!({"name": site.vhost})));
            let mut document = json!({"rabbit_version": format!("{major}.{minor}.0"), "vhosts": vhosts});
            for section in SECTIONS {
                document[section] = self.section(broker, section).cloned().collect();
            }
            documents.push(document);
        }
        documents
    }

    fn sites(&self) -> BTreeSet<&Site> {
        self.entries.iter().map(|entry| &entry.site).collect()
    }

    fn section(&self, broker: usize, section: &str) -> impl Iterator<Item = &Value> {
        let own = self.entries.iter().filter(move |entry| entry.site.broker == broker && entry.section == section);
        own.map(|entry| &entry.fields)
    }
}

/// An estate whose links and shovels run. Its vhosts are deleted on drop.
pub struct Installed<'a> {
    brokers: &'a [Broker],
    estate: Estate,
}

impl<'a> Installed<'a> {
    pub fn new(brokers: &'a [Broker], estate: Estate) -> Self {
        let installed = Self { brokers, estate };
        for site in installed.estate.sites() {
            brokers[site.broker].client.raw(Operation::put(["vhosts", &site.vhost]).json(json!({}))).call().unwrap();
        }
        // Any other order, and links and shovels would race the import to declare what they read.
        for section in SECTIONS {
            for (position, broker) in brokers.iter().enumerate() {
                for entries in Vec::from_iter(installed.estate.section(position, section)).chunks(50) {
                    broker.client.raw(Operation::post(["definitions"]).json(json!({section: entries}))).call().unwrap();
                }
            }
        }
        installed.await_links();
        installed
    }

    fn await_links(&self) {
        let parameters = self.estate.entries.iter().filter(|entry| entry.section == "parameters");
        let shovels = parameters.filter(|entry| entry.fields["component"] == "shovel").count();
        let mut last = Stillness::new();
        live::eventually("the links and the shovels to run", || {
            let links = self.list("federation-links");
            let is_running = |shovel: &&Value| shovel["state"] == "running" || shovel["state"] == "flow";
            let all_run = links.iter().all(|link| link["status"] == "running")
                && self.list("shovels").iter().filter(is_running).count() == shovels;
            let still_for = last.note(vec![usize::from(all_run), links.len(), self.list("bindings").len()]);
            (all_run && still_for >= QUIET).then_some(())
        });
    }

    /// The entries of a listing that are in the estate's vhosts, on all brokers.
    fn list(&self, listing: &str) -> Vec<Value> {
        let mut all = Vec::new();
        for broker in self.brokers {
            all.extend(self.own_entries(&broker.client.raw_json(Operation::get([listing])).call().unwrap(), "vhost"));
        }
        all
    }

    fn own_entries(&self, listing: &Value, field: &str) -> Vec<Value> {
        let sites = self.estate.sites();
        let is_own = |entry: &&Value| sites.iter().any(|site| entry[field] == *site.vhost);
        listing.as_array().unwrap().iter().filter(is_own).cloned().collect()
    }

    /// What each broker exports of the estate.
    pub fn exports(&self) -> Vec<Value> {
        let mut exports = Vec::new();
        for broker in self.brokers {
            let mut export: Value = broker.client.raw_json(Operation::get(["definitions"])).call().unwrap();
            export["vhosts"] = self.own_entries(&export["vhosts"], "name").into();
            for section in SECTIONS.into_iter().chain(["permissions", "topic_permissions"]) {
                export[section] = self.own_entries(&export[section], "vhost").into();
            }
            exports.push(export);
        }
        exports
    }

    /// Publishes every message, and says where its copies come to rest.
    pub fn observe(&self, predictions: &[Prediction]) -> Vec<Rests> {
        let connect = |site: &Site| Amqp::connect_to(&self.brokers[site.broker].amqp_url, &site.vhost);
        let connections = BTreeMap::from_iter(self.estate.sites().into_iter().map(|site| (site, connect(site))));
        let queues = self.estate.entries.iter().filter(|entry| entry.section == "queues");
        let queues = Vec::from_iter(queues.map(|entry| (&entry.site, entry.fields["name"].as_str().unwrap())));

        let mut confirms = Vec::new();
        for (number, Prediction { message, .. }) in predictions.iter().enumerate() {
            confirms.push(connections[&message.site].publish(number, &message.publish));
        }
        assert!(confirms.into_iter().all(|confirm| block_on(confirm).unwrap().is_ack()));

        let expected: u64 = predictions.iter().flat_map(|prediction| prediction.rests.values()).sum();
        let started = Instant::now();
        let mut last = Stillness::new();
        let depths = loop {
            let depths = Vec::from_iter(queues.iter().map(|(site, name)| connections[site].depth(name) as usize));
            let patience = if depths.iter().sum::<usize>() as u64 == expected { QUIET } else { PATIENCE };
            if last.note(depths.clone()) >= patience || started.elapsed() > DEADLINE {
                break depths;
            }
            std::thread::sleep(Duration::from_millis(200));
        };

        let mut seen = vec![Rests::new(); predictions.len()];
        for (&(site, name), depth) in queues.iter().zip(depths) {
            for number in (0..depth).map_while(|_| connections[site].take(name)) {
                *seen[number].entry((site.clone(), name.into())).or_default() += 1;
            }
        }
        seen
    }
}

impl Drop for Installed<'_> {
    fn drop(&mut self) {
        // A second panic would hide the test's own. Links go first, or they would keep trying the vhosts that are gone.
        for entry in self.estate.entries.iter().filter(|entry| entry.section == "policies") {
            let path = ["policies", &entry.site.vhost, entry.fields["name"].as_str().unwrap_or_default()];
            let _ = self.brokers[entry.site.broker].client.raw(Operation::delete(path)).call();
        }
        for site in self.estate.sites() {
            let _ = self.brokers[site.broker].client.vhosts().delete(&site.vhost).call();
        }
    }
}

/// Tells for how long some numbers have stayed the same.
struct Stillness {
    numbers: Vec<usize>,
    since: Instant,
}

impl Stillness {
    fn new() -> Self {
        Self { numbers: Vec::new(), since: Instant::now() }
    }

    fn note(&mut self, numbers: Vec<usize>) -> Duration {
        if numbers != self.numbers {
            *self = Self { numbers, since: Instant::now() };
        }
        self.since.elapsed()
    }
}
