//! The files that `export` writes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::path::Path;

use lagomorph::provision::Export;
use lagomorph::provision::variables::Variable;
use lagomorph_analysis::Manifests;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use crate::failure::Failure;
use crate::output;

const ESCAPED_IN_A_FILE_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// Most file systems take 255 bytes.
const LONGEST_STEM: usize = 200;
const VHOST_PREFIX: &str = "vhost-";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Yaml,
    Json,
    /// The resources of the messaging topology operator, for the cluster that --in names [default: rabbitmq]
    Kubernetes,
}

impl Format {
    pub fn of(path: &Path) -> Self {
        if path.extension().is_some_and(|own| own.eq_ignore_ascii_case("json")) { Self::Json } else { Self::Yaml }
    }

    /// All of an export as one file.
    pub fn whole(self, export: &Export, manifests: Option<&Manifests>) -> Result<String, Failure> {
        match manifests {
            Some(manifests) => manifests.each().map(|(_, manifest)| self.text(&manifest)).collect(),
            None => self.text(&export.document()),
        }
    }

    /// A file for each vhost, and under `None` one for the rest.
    pub fn by_vhost<'a>(
        self,
        export: &'a Export,
        manifests: Option<&'a Manifests>,
    ) -> Result<BTreeMap<Option<&'a str>, String>, Failure> {
        let Some(manifests) = manifests else {
            return export.documents_by_vhost().into_iter().map(|(vhost, own)| Ok((vhost, self.text(&own)?))).collect();
        };
        let mut files = BTreeMap::<_, String>::new();
        for (vhost, manifest) in manifests.each() {
            *files.entry(vhost).or_default() += &self.text(&manifest)?;
        }
        Ok(files)
    }

    fn text(self, document: &impl Serialize) -> Result<String, Failure> {
        let yaml = || output::yaml(document).map_err(Failure::input);
        match self {
            Self::Yaml => yaml(),
            Self::Kubernetes => Ok(format!("---\n{}", yaml()?)),
            Self::Json => Ok(serde_json::to_string_pretty(document).map_err(Failure::input)? + "\n"),
        }
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Yaml | Self::Kubernetes => "yaml",
            Self::Json => "json",
        }
    }
}

pub fn is_a_directory(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
}

/// Writes `vhost-NAME` for each vhost, and `cluster` for the users and global parameters.
pub fn write_by_vhost(directory: &Path, files: BTreeMap<Option<&str>, String>, format: Format) -> Result<(), Failure> {
    let failure = |error| Failure::input(format_args!("cannot write {}: {error}", directory.display()));
    fs::create_dir_all(directory).map_err(failure)?;
    // In lower case, since some file systems do not tell the cases apart.
    let mut written = BTreeSet::new();
    for (vhost, text) in files {
        let mut stem = vhost.map_or("cluster".into(), |own| {
            format!("{VHOST_PREFIX}{}", utf8_percent_encode(own, ESCAPED_IN_A_FILE_NAME))
        });
        stem.truncate(LONGEST_STEM);
        let mut name = format!("{stem}.{}", format.extension());
        for number in 2.. {
            if written.insert(name.to_lowercase()) {
                break;
            }
            name = format!("{stem}~{number}.{}", format.extension());
        }
        output::write_file(&directory.join(name), text.as_bytes())?;
    }
    for entry in fs::read_dir(directory).map_err(failure)?.flatten() {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.starts_with(VHOST_PREFIX) && !written.contains(&name) {
            output::note(format_args!(
                "warning: {} is no part of this export, and was left as it is",
                entry.path().display()
            ));
        }
    }
    Ok(())
}

/// Writes a `.env` file that only its owner can read. One that exists may hold other secrets, so it is not replaced.
pub fn write_secrets(path: &Path, variables: &[Variable]) -> Result<(), Failure> {
    let mut text = String::new();
    for Variable { name, value, .. } in variables {
        let Some(value) = value else { continue };
        let escaped =
            value.expose().replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$").replace('\n', "\\n");
        text += &format!("{name}=\"{escaped}\"\n");
    }
    if text.is_empty() {
        // `--env-file` takes a file with no variable for a slip.
        text += "MQ_HAS_SECRETS=no\n";
    }
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let written = options.write(true).create_new(true).open(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| Failure::input(format_args!("--secrets: cannot write {}: {error}", path.display())))
}
