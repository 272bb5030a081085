//! A command's SOURCE: a file, a directory, standard input or a broker.

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use lagomorph_analysis::{Loader, Source, Topology};
use std::ffi::OsStr;
use std::path::PathBuf;

use crate::connection::Connection;
use crate::failure::Failure;

#[derive(Clone, clap::Args)]
pub struct SourceArgs {
    /// Definitions (JSON or YAML), a directory of them, a capture, `-` for standard input, or a broker's URL
    /// [default: the configured broker]
    pub source: Option<String>,
    #[command(flatten)]
    pub reading: Reading,
}

/// How any source is read.
#[derive(Clone, clap::Args)]
pub struct Reading {
    /// The vhost to look at, and the vhost of a file that names none
    #[arg(long)]
    pub vhost: Option<String>,
    /// A host or host:port in shovel URIs that is this cluster
    #[arg(long, value_name = "HOST", value_parser = Host)]
    pub local_host: Vec<String>,
    /// A saved response of /api/queues or /api/exchanges, for the policies and replicas that it reports
    #[arg(long, value_name = "FILE")]
    listing: Vec<PathBuf>,
    /// The largest input to accept
    #[arg(long, value_name = "BYTES", default_value_t = Source::DEFAULT_LIMIT)]
    max_input_bytes: u64,
}

/// Refuses a URI, which would match no shovel. With a plain function, clap would quote it, login and all.
#[derive(Clone)]
struct Host;

impl TypedValueParser for Host {
    type Value = String;

    fn parse_ref(&self, _: &clap::Command, _: Option<&clap::Arg>, value: &OsStr) -> Result<String, clap::Error> {
        let host = value.to_str().filter(|host| !host.contains(['/', '@'])).map(String::from);
        host.ok_or_else(|| {
            clap::Error::raw(ErrorKind::InvalidValue, "--local-host takes a host or host:port, not a URI\n")
        })
    }
}

/// A topology, with the vhost that a question about one object is asked in.
pub struct Loaded {
    pub topology: Topology,
    pub vhost: String,
}

impl SourceArgs {
    pub fn load(&self, loader: Loader, connection: &Connection) -> Result<Loaded, Failure> {
        self.reading.load(self.source.as_deref(), loader, connection)
    }
}

impl Reading {
    pub fn load(&self, source: Option<&str>, loader: Loader, connection: &Connection) -> Result<Loaded, Failure> {
        let loader = self.local_host.iter().fold(self.vhost.iter().fold(loader, Loader::vhost), Loader::local_host);
        let (topology, usual) = match source.filter(|source| !source.contains("://")) {
            Some(path) => (loader.load(self.files(path)?)?, "/".to_owned()),
            None if !self.listing.is_empty() => return Err(Failure::input("--listing goes with a file, not a broker")),
            None => {
                let client = connection.client(source)?;
                (loader.load_capture(&client.capture().call()?)?, client.vhost_name().to_owned())
            }
        };
        let vhost = match &self.vhost {
            Some(named) => topology.require_vhost(named).map(|()| named.clone())?,
            // A per-vhost export has no `/`, and can mean only one thing.
            None if topology.vhosts().count() == 1 && usual == "/" => topology.vhosts().collect(),
            None => usual,
        };
        Ok(Loaded { topology, vhost })
    }

    pub fn limit(&self) -> u64 {
        self.max_input_bytes
    }

    pub fn files(&self, path: &str) -> Result<Vec<Source>, Failure> {
        let mut sources = match path {
            "-" => vec![Source::read("<stdin>", std::io::stdin().lock(), self.max_input_bytes)?],
            // A URL with no scheme is read as a path, and the error would quote its login.
            _ if path.contains('@') && path.contains(':') && !std::path::Path::new(path).exists() => {
                return Err(Failure::input("the source is not a file, and a URL must start with http:// or https://"));
            }
            _ => Source::open(path, self.max_input_bytes)?,
        };
        for listing in &self.listing {
            sources.extend(Source::open(listing, self.max_input_bytes)?);
        }
        Ok(sources)
    }
}
