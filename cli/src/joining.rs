//! `--cluster NAME=SOURCE` and `[clusters]`: which clusters a command joins, and where each is read from.

use std::path::Path;

use lagomorph::blocking::Client;
use lagomorph::rules::uri::AmqpUri;
use lagomorph_analysis::{ClusterSettings, Loader, NamedCluster, Source, Topology};

use crate::connection::{ClusterUrl, Connection};
use crate::failure::Failure;
use crate::output;
use crate::project::Project;

/// The clusters that the flags and the file name together.
#[derive(Default)]
pub struct Members(Vec<Member>);

struct Member {
    settings: ClusterSettings,
    source: String,
    /// Whether the source was typed with the command, and not read from a file that somebody else may have written.
    is_typed: bool,
}

impl Members {
    /// A flag adds a cluster to those of the file, or gives one of them another source.
    pub fn of(flags: &[String], project: &Project) -> Result<Self, Failure> {
        let mut members = Vec::new();
        for flag in flags {
            // The value is not quoted, since it may be a URL with a login.
            let usage = "--cluster takes NAME=SOURCE, and NAME has only letters, digits, `.`, `_` and `-`";
            let parts = flag.split_once('=').filter(|(name, source)| NamedCluster::is_name(name) && !source.is_empty());
            let (name, source) = parts.ok_or_else(|| Failure::input(usage))?;
            let written = project.gate.clusters().iter().find(|written| written.name == name);
            let mut settings = written.cloned().unwrap_or_default();
            settings.name = name.into();
            members.push(Member { settings, source: source.into(), is_typed: true });
        }
        for settings in project.gate.clusters() {
            let is_replaced = members.iter().any(|member| member.settings.name == settings.name);
            if let Some(source) = settings.source.as_deref().filter(|_| !is_replaced) {
                let source = beside(&project.directory, source);
                members.push(Member { settings: settings.clone(), source, is_typed: false });
            }
        }
        if members.iter().filter(|member| member.source == "-").count() > 1 {
            return Err(Failure::input("only one cluster can be read from standard input"));
        }
        Ok(Self(members))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A client for the cluster of this name, if its source is a broker.
    pub fn client(&self, name: &str, connection: &Connection) -> Result<Option<Client>, Failure> {
        let urls = Vec::from_iter(self.urls());
        urls.iter().find(|url| url.name == name).map(|url| connection.cluster_client(url, &urls)).transpose()
    }

    pub fn has_a_broker(&self) -> bool {
        self.urls().next().is_some()
    }

    fn urls(&self) -> impl Iterator<Item = ClusterUrl<'_>> {
        let brokers = self.0.iter().filter(|member| is_url(&member.source));
        brokers.map(|member| ClusterUrl { name: &member.settings.name, url: &member.source, is_typed: member.is_typed })
    }

    /// Reads each cluster, its files with `open`, and joins them.
    pub fn join(
        &self,
        project: &Project,
        label: Option<&str>,
        connection: &Connection,
        open: impl Fn(&str) -> Result<Vec<Source>, Failure>,
    ) -> Result<Topology, Failure> {
        let shared = label.into_iter().fold(shared_loader(project), Loader::label);
        let read = |Member { settings, source, .. }: &Member| -> Result<NamedCluster, Failure> {
            let ClusterSettings { name, vhost, hosts, .. } = settings;
            let loader = vhost.iter().fold(shared.clone(), Loader::vhost);
            let cluster = match self.client(name, connection)? {
                Some(client) => loader.read_captured_cluster(name, &client.capture().call()?),
                None => loader.read_cluster(name, open(source)?)?,
            };
            Ok(hosts.iter().fold(cluster, NamedCluster::host))
        };
        let mut clusters = Vec::new();
        for member in &self.0 {
            clusters.push(read(member).map_err(|failure| failure.in_cluster(&member.settings.name))?);
        }
        Ok(Topology::join(clusters)?)
    }
}

/// Of the local hosts, only a loopback can mean "this very cluster" to each of several.
fn shared_loader(project: &Project) -> Loader {
    let mut loader = project.gate.ownership().vhost.iter().fold(Loader::new(), Loader::vhost);
    for host in &project.local_hosts {
        if AmqpUri::parse(&format!("amqp://{host}")).is_some_and(|uri| uri.is_loopback()) {
            loader = loader.local_host(host);
        } else if !project.gate.clusters().iter().any(|cluster| cluster.hosts.contains(host)) {
            output::note(format_args!(
                "warning: the local host `{host}` does not say which cluster it is, so it is not used; \
                 list it in `hosts`, under [clusters.NAME] in lagomorph.toml"
            ));
        }
    }
    loader
}

/// A source as the file in this directory means it.
fn beside(directory: &Path, source: &str) -> String {
    if is_url(source) { source.into() } else { directory.join(source).display().to_string() }
}

pub fn is_url(source: &str) -> bool {
    source.contains("://")
}
