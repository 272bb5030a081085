//! `lagomorph.toml`. Every command that follows routes gets its loader here, so they all see the same shovels.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use lagomorph_analysis::{AuditOptions, Gate, Loader, Source};

use crate::failure::Failure;

const USUAL_FILE: &str = "lagomorph.toml";

#[derive(clap::Args)]
pub struct ConfigArgs {
    /// The project's settings: local hosts, clusters, ownership, rule levels, suppressions and contracts [default:
    /// ./lagomorph.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct ProjectArgs {
    #[command(flatten)]
    config: ConfigArgs,
    /// A host or host:port by which shovel URIs name this very cluster; repeat it for several
    #[arg(long, value_name = "HOST", value_parser = HostParser)]
    local_host: Vec<String>,
}

/// What the file and the flags say together.
#[derive(Clone)]
pub struct Project {
    pub gate: Gate,
    pub local_hosts: Vec<String>,
    /// That of the file, from which its paths start.
    pub directory: PathBuf,
}

impl ConfigArgs {
    /// Reads a file of at most `limit` bytes. Only one that nobody named may be absent.
    pub fn read(&self, limit: u64) -> Result<Gate, Failure> {
        let path = self.config.as_deref().unwrap_or(Path::new(USUAL_FILE));
        if self.config.is_none() && !path.exists() {
            return Ok(Gate::default());
        }
        Ok(Gate::from_source(&read_file(path, limit)?)?)
    }
}

impl ProjectArgs {
    pub fn read(&self, limit: u64) -> Result<Project, Failure> {
        let gate = self.config.read(limit)?;
        let local_hosts = [&self.local_host, gate.local_hosts()].concat();
        let directory = self.file().and_then(Path::parent).unwrap_or(Path::new("")).to_owned();
        Ok(Project { gate, local_hosts, directory })
    }

    /// The file that a flag names.
    pub fn file(&self) -> Option<&Path> {
        self.config.config.as_deref()
    }
}

impl Project {
    pub fn loader(&self) -> Loader {
        let loader = self.local_hosts.iter().fold(Loader::new(), Loader::local_host);
        self.gate.ownership().vhost.iter().fold(loader, Loader::vhost)
    }

    /// The options by which the findings of a change are judged.
    pub fn audit_options(&self) -> AuditOptions {
        let mut options = AuditOptions::default();
        options.gate = self.gate.clone();
        options
    }
}

/// Reads one file, where a directory of them will not do.
pub fn read_file(path: &Path, limit: u64) -> Result<Source, Failure> {
    let file = if path.is_dir() { None } else { Source::open(path, limit)?.pop() };
    file.ok_or_else(|| Failure::input(format_args!("{}: cannot be read: it is a directory", path.display())))
}

/// If a plain function refused a URI, clap would quote it with its login.
#[derive(Clone)]
struct HostParser;

impl TypedValueParser for HostParser {
    type Value = String;

    fn parse_ref(&self, _: &clap::Command, _: Option<&clap::Arg>, value: &OsStr) -> Result<String, clap::Error> {
        match value.to_str() {
            Some(host) if Gate::is_host(host) => Ok(host.to_owned()),
            _ => Err(clap::Error::raw(ErrorKind::InvalidValue, "--local-host takes a host or host:port, not a URI\n")),
        }
    }
}
