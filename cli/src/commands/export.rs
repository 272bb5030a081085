//! `lagomorph export` writes a broker, or any source, as a desired state for version control.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use lagomorph::provision::{Export, ExportOptions};
use lagomorph_analysis::{Manifests, Source};

use crate::connection::Connection;
use crate::export_files::{self, Format};
use crate::failure::Failure;
use crate::output::{self, count};
use crate::owning::OwnershipArgs;
use crate::render::{gaps, join};
use crate::source::{Reading, is_url};

const EXAMPLES: &str = "Examples:
  lagomorph export --vhost billing --output billing.yaml
  lagomorph export --output rabbitmq/ --secrets .env
  lagomorph export --format kubernetes --in messaging/rabbitmq
  lagomorph export definitions.json --only 'billing.*'";

const USUAL_CLUSTER: &str = "rabbitmq";
const MOST_NAMES: usize = 10;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A broker's URL, or a file or directory of any kind that `audit` reads [default: the configured broker]
    source: Option<String>,
    /// The file to write. A directory, or a path that ends in `/`, gets a file for each vhost [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The form of the files [default: json for a .json file, else yaml]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write the secrets, which the export has as variables, to a new file for --env-file. Users then keep their
    /// password hashes
    #[arg(long, value_name = "FILE")]
    secrets: Option<PathBuf>,
    #[command(flatten)]
    ownership: OwnershipArgs,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let mut options = ExportOptions::default();
    options.ownership = args.ownership.with(args.reading.vhost.as_deref(), &args.reading.project()?);
    options.keep_hashes = args.secrets.is_some();
    let path = args.output.as_deref().unwrap_or(Path::new("-"));
    let format = args.format.unwrap_or_else(|| Format::of(path));
    let files =
        args.source.as_deref().filter(|source| !is_url(source)).map(|path| args.reading.files(path)).transpose()?;
    // For manifests, `--in` also names the cluster that they are written for.
    let has_chosen = args.reading.chooses_among(files.as_deref().unwrap_or_default())?;
    args.reading.require_a_choice(has_chosen || format == Format::Kubernetes)?;
    let export = match &files {
        Some(files) => Source::export(files, &options)?,
        None => connection.client(args.source.as_deref())?.export(&options).call()?,
    };
    for line in gaps::lines(&Vec::from_iter(&export.gaps)) {
        output::note(format_args!("warning: not seen, and so not exported: {line}"));
    }
    for object in export.inexact() {
        output::note(format_args!(
            "warning: {object} may have a void or a binary argument, which only an AMQP client can declare; a copy gets text"
        ));
    }
    if let Some(vhost) = options.ownership.vhost.as_deref().filter(|_| export.definitions().vhosts.is_empty()) {
        return Err(Failure::input(format_args!(
            "there is no vhost `{vhost}` that can be read; check --vhost, and that the user has permissions there"
        )));
    }

    if let Some(path) = &args.secrets {
        export_files::write_secrets(path, &export.variables)?;
    }
    let cluster = args.reading.cluster.as_deref().unwrap_or(USUAL_CLUSTER);
    let manifests = (format == Format::Kubernetes).then(|| Manifests::of(&export, cluster));
    if export_files::is_a_directory(path) {
        export_files::write_by_vhost(path, format.by_vhost(&export, manifests.as_ref())?, format)?;
    } else {
        output::write_file(path, format.whole(&export, manifests.as_ref())?.as_bytes())?;
    }
    if let Some(rest) = manifests.as_ref().map(Manifests::beyond_the_operator).filter(|rest| !rest.is_empty()) {
        output::note(format_args!(
            "warning: the operator's resources cannot fully describe {}. The rest is in the Secret `rabbitmq-definitions`, for the cluster to load",
            join(rest, MOST_NAMES)
        ));
    }
    summarise(&export, args.secrets.as_deref());
    Ok(ExitCode::SUCCESS)
}

fn summarise(export: &Export, secrets: Option<&Path>) {
    let definitions = export.definitions();
    output::note(format_args!(
        "Exported {}, {}, {} and {}.",
        count(definitions.vhosts.len(), "vhost"),
        count(definitions.exchanges.len(), "exchange"),
        count(definitions.queues.len(), "queue"),
        count(definitions.bindings.len(), "binding"),
    ));
    if !export.transient.is_empty() {
        let names = export.transient.iter().map(|object| format!("`{}`", object.name));
        output::note(format_args!("Left out as temporary: {}.", join(names, MOST_NAMES)));
    }
    let (written, open): (Vec<_>, Vec<_>) =
        export.variables.iter().partition(|own| secrets.is_some() && own.value.is_some());
    if let Some(path) = secrets {
        output::note(format_args!(
            "Wrote {} to {}. Keep it out of git.",
            count(written.len(), "secret"),
            path.display()
        ));
    }
    if !open.is_empty() {
        let names = join(open.iter().map(|variable| &variable.name), MOST_NAMES);
        output::note(format_args!("To plan against a broker, set {names}."));
    }
}
