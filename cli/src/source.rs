//! A command's SOURCE: a file, a directory, standard input or a broker.

use std::path::{Path, PathBuf};

use lagomorph::redact;
use lagomorph_analysis::{Clusters, Loader, Source, Topology};

use crate::connection::{Connection, Flag};
use crate::failure::Failure;
use crate::joining::Members;
pub use crate::joining::is_url;
use crate::project::{Project, ProjectArgs};

#[derive(clap::Args)]
pub struct SourceArgs {
    /// Definitions, Kubernetes manifests, Helm values, Terraform's JSON, a capture, a directory, `-` for standard input,
    /// or a broker's URL [default: the clusters in lagomorph.toml, or else the configured broker]
    pub source: Option<String>,
    /// Treat SOURCE as one part of a topology, and take the rest from this capture, definitions file or broker's URL
    #[arg(long, value_name = "BASE", requires = "source")]
    pub against: Option<String>,
    /// In place of SOURCE, a cluster to join with the others; repeat it for each. NAME counts as its host in URIs
    #[arg(long = "cluster", value_name = "NAME=SOURCE", conflicts_with_all = ["source", "against", "listing"])]
    clusters: Vec<String>,
    #[command(flatten)]
    pub reading: Reading,
}

/// How any source is read.
#[derive(clap::Args)]
pub struct Reading {
    /// The vhost to look at, and the vhost of a file that names none
    #[arg(long)]
    pub vhost: Option<String>,
    /// The cluster to look at, where several are joined, or manifests or a Terraform plan are for several
    #[arg(long = "in", value_name = "NAME")]
    pub cluster: Option<String>,
    #[command(flatten)]
    project: ProjectArgs,
    /// A saved response of /api/queues or /api/exchanges, for the policies and replicas that it reports
    #[arg(long, value_name = "FILE")]
    listing: Vec<PathBuf>,
    /// The largest input to accept
    #[arg(long, value_name = "BYTES", default_value_t = Source::DEFAULT_LIMIT)]
    pub max_input_bytes: u64,
}

/// A topology, with the vhost that a question about one object is asked in.
pub struct Loaded {
    pub topology: Topology,
    pub vhost: String,
    /// The clusters that were joined, if any were.
    pub members: Members,
}

/// Every cluster of a source, with the vhost of the configured broker if that is not `/`.
pub struct Read {
    pub clusters: Clusters,
    pub members: Members,
    /// Whether `--in` has chosen among the source's clusters.
    pub has_chosen: bool,
    configured_vhost: Option<String>,
}

impl SourceArgs {
    /// Fails if the source is for several clusters.
    pub fn load(&self, connection: &Connection) -> Result<Loaded, Failure> {
        let Read { clusters, members, configured_vhost, .. } =
            self.load_with(&self.reading.project()?, None, connection)?;
        let topology = clusters.into_only()?;
        let vhost =
            self.reading.vhost.clone().or(configured_vhost).unwrap_or_else(|| topology.default_vhost().to_owned());
        Ok(Loaded { topology, vhost, members })
    }

    /// The flags by which another command joins the same clusters. They hold no secret, so they can be printed.
    pub fn joining_flags(&self, members: &Members, connection: &Connection) -> Vec<Flag> {
        let without_login = |flag: &String| {
            let (name, source) = flag.split_once('=')?;
            let source = if is_url(source) { redact::uri(source) } else { source.into() };
            Some(Flag { name: "cluster", value: format!("{name}={source}") })
        };
        let mut flags = Vec::from_iter(self.clusters.iter().filter_map(without_login));
        if let Some(file) = self.reading.project.file().filter(|_| !members.is_empty()) {
            flags.push(Flag { name: "config", value: file.display().to_string() });
        }
        if members.has_a_broker() {
            flags.extend(connection.public_flags(None));
        }
        flags
    }

    pub fn load_with(&self, project: &Project, label: Option<&str>, connection: &Connection) -> Result<Read, Failure> {
        let names_one_source = self.source.is_some() || (self.clusters.is_empty() && connection.names_a_broker());
        let members = if names_one_source { Members::default() } else { Members::of(&self.clusters, project)? };
        if !members.is_empty() {
            let topology = self.reading.join(&members, project, label, connection)?;
            return Ok(Read { clusters: topology.into(), members, has_chosen: true, configured_vhost: None });
        }
        let mut loader = label.into_iter().fold(project.loader(), Loader::label);
        let mut has_chosen = false;
        if let Some(base) = self.against.as_deref() {
            require_one_standard_input(self.source.as_deref(), Some(base))?;
            // The part may be what makes the vhost that is asked about, so the base need not have it.
            let base = self.reading.read(Some(base), loader.clone(), connection)?;
            has_chosen = base.has_chosen;
            loader = loader.on_top_of(base.clusters.into_only()?);
        }
        let read = self.reading.load(self.source.as_deref(), loader, connection)?;
        self.reading.require_a_choice(has_chosen || read.has_chosen)?;
        Ok(read)
    }
}

impl Reading {
    pub fn project(&self) -> Result<Project, Failure> {
        self.project.read(self.max_input_bytes)
    }

    /// Loads a path, a URL, or with `None` the configured broker. The loader is the [project's](Project::loader).
    pub fn load(&self, source: Option<&str>, loader: Loader, connection: &Connection) -> Result<Read, Failure> {
        let read = self.read(source, loader, connection)?;
        if let Some(named) = &self.vhost {
            read.clusters.require_vhost(named)?;
        }
        read.clusters.topologies().iter().try_for_each(Topology::require_some_vhost)?;
        Ok(read)
    }

    /// Here `--vhost` only says what to look at, since each cluster's files may be for another vhost.
    fn join(
        &self,
        members: &Members,
        project: &Project,
        label: Option<&str>,
        connection: &Connection,
    ) -> Result<Topology, Failure> {
        if !self.listing.is_empty() {
            return Err(Failure::input("--listing goes with one source; put a cluster's listing in its directory"));
        }
        let mut topology = members.join(project, label, connection, |path| self.open(path))?;
        if let Some(name) = &self.cluster {
            topology = topology.looking_at(name)?;
        }
        if let Some(named) = &self.vhost {
            topology.require_vhost(named)?;
        }
        topology.require_some_vhost()?;
        Ok(topology)
    }

    fn read(&self, source: Option<&str>, mut loader: Loader, connection: &Connection) -> Result<Read, Failure> {
        if let Some(vhost) = &self.vhost {
            loader = loader.vhost(vhost);
        }
        if let Some(path) = source.filter(|source| !is_url(source)) {
            let files = self.files(path)?;
            return Ok(Read {
                has_chosen: self.chooses_among(&files)?,
                clusters: loader.load_clusters(files)?,
                members: Members::default(),
                configured_vhost: None,
            });
        }
        if !self.listing.is_empty() {
            return Err(Failure::input("--listing goes with a file, not a broker"));
        }
        let client = connection.client(source)?;
        let configured_vhost = Some(client.vhost_name().to_owned()).filter(|configured| configured != "/");
        Ok(Read {
            clusters: loader.load_capture(&client.capture().call()?)?.into(),
            members: Members::default(),
            has_chosen: false,
            configured_vhost,
        })
    }

    fn open(&self, path: &str) -> Result<Vec<Source>, Failure> {
        // A URL with no scheme would be read as a path, and the error would quote its login.
        if path.contains('@') && path.contains(':') && !Path::new(path).exists() {
            return Err(Failure::input("the source is not a file, and a URL must start with http:// or https://"));
        }
        Ok(match path {
            "-" => vec![Source::read("<stdin>", std::io::stdin().lock(), self.max_input_bytes)?],
            _ => Source::open(path, self.max_input_bytes)?,
        })
    }

    /// Whether `--in` is given, and these files name clusters for it to choose among.
    pub fn chooses_among(&self, files: &[Source]) -> Result<bool, Failure> {
        Ok(self.cluster.is_some() && Source::name_their_clusters(files)?)
    }

    /// Fails if `--in` is given and no source had a use for it. The answer would pass for one about that cluster.
    pub fn require_a_choice(&self, has_chosen: bool) -> Result<(), Failure> {
        let Some(name) = self.cluster.as_ref().filter(|_| !has_chosen) else { return Ok(()) };
        let help =
            "leave out --in; it chooses among clusters that are joined, or that manifests or a Terraform plan name";
        let message =
            format!("--in: there is no cluster `{name}` to choose, since the source is one cluster and names none");
        Err(Failure::input(message).or_help(Some(help)))
    }

    /// The [files](Self::files) of a command's only source.
    pub fn only_files(&self, path: &str) -> Result<Vec<Source>, Failure> {
        let files = self.files(path)?;
        self.require_a_choice(self.chooses_among(&files)?)?;
        Ok(files)
    }

    /// The files at a path, and the listings.
    pub fn files(&self, path: &str) -> Result<Vec<Source>, Failure> {
        let mut sources = self.open(path)?;
        for listing in &self.listing {
            sources.extend(Source::open(listing, self.max_input_bytes)?);
        }
        Ok(match &self.cluster {
            Some(name) => sources.into_iter().map(|source| source.in_cluster(name)).collect(),
            None => sources,
        })
    }
}

pub fn require_one_standard_input(one: Option<&str>, other: Option<&str>) -> Result<(), Failure> {
    if one == Some("-") && other == Some("-") {
        return Err(Failure::input("only one of the two sources can be standard input"));
    }
    Ok(())
}
