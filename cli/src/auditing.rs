//! What `audit` and `report` share.

use std::path::PathBuf;

use lagomorph::Version;
use lagomorph_analysis::{Audit, AuditOptions, Baseline, Clusters, Severity};

use crate::connection::{Connection, Flag};
use crate::failure::Failure;
use crate::judging::EffortArgs;
use crate::project;
use crate::source::{Read, SourceArgs};

#[derive(clap::Args)]
pub struct AuditArgs {
    /// Leave out the findings in this file, which `audit --write-baseline` writes
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// The most cycles to look for under the rule `structural-cycle`
    #[arg(long, value_name = "N", default_value_t = AuditOptions::default().max_cycles)]
    max_cycles: usize,
    #[command(flatten)]
    effort: EffortArgs,
    /// A name for this topology in the output
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// The RabbitMQ version that the topology must work on [default: the source's own, else 4.2]
    #[arg(long, value_name = "X.Y")]
    target_version: Option<Version>,
}

pub struct Audited {
    pub clusters: Clusters,
    pub audit: Audit,
    /// Those that the topology was loaded with.
    pub local_hosts: Vec<String>,
    /// The flags that join its clusters again.
    pub joining: Vec<Flag>,
}

/// Which findings are put into words. The others are only counted.
#[derive(Clone, Copy)]
pub enum Listing {
    /// Those that are at least this grave.
    From(Severity),
    /// All, even those that are suppressed or known.
    Everything,
}

impl AuditArgs {
    pub fn run(&self, source: &SourceArgs, connection: &Connection, listing: Listing) -> Result<Audited, Failure> {
        let reading = &source.reading;
        let project = reading.project()?;
        let mut options = project.audit_options();
        if let Some(path) = &self.baseline {
            options.baseline = Baseline::from_source(&project::read_file(path, reading.max_input_bytes)?)?;
        }
        options.max_cycles = self.max_cycles;
        options.effort = self.effort.factor();
        options.target_version = self.target_version;
        match listing {
            Listing::From(severity) => options.list_from = severity,
            Listing::Everything => (options.list_hidden, options.itemise) = (true, true),
        }
        options.vhost = reading.vhost.clone();

        let Read { clusters, members, .. } = source.load_with(&project, self.label.as_deref(), connection)?;
        let audit = clusters.audit(&options);
        Ok(Audited {
            clusters,
            audit,
            local_hosts: project.local_hosts,
            joining: source.joining_flags(&members, connection),
        })
    }
}
