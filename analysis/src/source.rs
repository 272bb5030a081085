use std::fmt;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use bytes::Bytes;
use bytestring::ByteString;
use lagomorph_core::error::{Position, TopologyError, TopologyErrorKind};

use crate::input::{self, LARGE_FILE_BYTES};

pub(crate) const TERRAFORM_CODE: &str = "this is Terraform's own code or binary plan, which only Terraform can read: \
    `terraform plan -out=tfplan && terraform show -json tfplan | lagomorph audit -`, or the same with `tofu`";

/// The text of a file that holds a topology, in any form that is known, with a name for messages.
#[derive(Clone)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: ByteString,
    /// The one cluster to read, if it is for several.
    pub(crate) cluster: Option<Arc<str>>,
    pub(crate) host: Option<Arc<Host>>,
    /// Only a large file stays open.
    pub(crate) file: Option<Arc<OpenFile>>,
    /// The members of a large JSON document, as its reader has noted them. That spares locating a pass over all of it.
    pub(crate) outline: Arc<OnceLock<Vec<MemberBytes>>>,
}

/// Where a member of an object is in a text.
pub(crate) struct MemberBytes {
    pub key: Range<usize>,
    pub value: Range<usize>,
}

/// A file that can be read again, even after its path has come to mean another.
#[derive(Debug)]
pub(crate) struct OpenFile {
    file: Mutex<File>,
    size: u64,
    modified: SystemTime,
}

/// Where in another source the text of a source is written.
pub(crate) struct Host {
    pub source: Source,
    /// The position of the document.
    pub document: usize,
    /// The keys and positions that lead to the text.
    pub path: Vec<String>,
    /// Whether no part of the text can be pointed at, as in Base64.
    pub is_encoded: bool,
    /// Whether it is in a Kubernetes Secret.
    pub is_secret: bool,
    /// How many bytes at its start are not written there.
    pub added: usize,
}

impl Source {
    /// The usual limit on the size of all input: 1 GiB.
    pub const DEFAULT_LIMIT: u64 = 1 << 30;

    /// JSON or YAML. A name that ends in `.json`, `.yaml` or `.yml` says which; otherwise JSON starts with a bracket.
    pub fn text(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self::of_shared(name.into(), text.into().into())
    }

    fn of_shared(name: String, text: ByteString) -> Self {
        let text = text.slice_ref(text.strip_prefix('\u{feff}').unwrap_or(&text));
        Self { name, text, cluster: None, host: None, file: None, outline: Arc::default() }
    }

    pub(crate) fn embedded(host: Host, json: &str) -> Self {
        let own = Self::text(&host.source.name, json);
        Self { host: Some(host.into()), ..own }
    }

    /// Keeps to one of the clusters that manifests or a Terraform plan are for. Any other source is read as it is.
    #[must_use]
    pub fn in_cluster(self, name: &str) -> Self {
        Self { cluster: Some(name.into()), ..self }
    }

    /// Reads at most `limit` bytes of UTF-8, or of UTF-16 with a byte-order mark.
    pub fn read(name: impl Into<String>, reader: impl Read, limit: u64) -> Result<Self, TopologyError> {
        Self::decode(name.into(), input::of_stream(reader, 0, limit), limit)
    }

    fn decode(name: String, read: io::Result<Bytes>, limit: u64) -> Result<Self, TopologyError> {
        let bytes = read.map_err(|error| unreadable(&name, &error))?;
        if bytes.len() as u64 > limit {
            return Err(too_large(&name, limit));
        }
        if bytes.starts_with(b"PK\x03\x04") && bytes.get(30..36) == Some(b"tfplan") {
            return Err(TopologyError::new(TopologyErrorKind::Parse, TERRAFORM_CODE).in_input(name));
        }
        // UTF-8 keeps its buffer, so that a large file is not held twice.
        let (text, broken_encoding) = match ByteString::try_from(bytes.clone()) {
            Ok(text) => (text, None),
            Err(_) => {
                let (text, encoding, is_broken) = encoding_rs::UTF_8.decode(&bytes);
                (text.into_owned().into(), is_broken.then_some(encoding))
            }
        };
        if text.strip_prefix('\u{feff}').unwrap_or(&text).chars().take(4).any(|c| c == '\0') {
            let message = "the input has NUL bytes, as UTF-16 without a byte-order mark does; save it as UTF-8";
            return Err(TopologyError::new(TopologyErrorKind::Parse, message).in_input(name));
        }
        if let Some(encoding) = broken_encoding {
            let message = format!("this is not valid {}; save the file as UTF-8", encoding.name());
            let position = position(&text, text.find('\u{fffd}').unwrap_or_default());
            return Err(TopologyError::new(TopologyErrorKind::Load, message).in_input(name).at(position));
        }
        Ok(Self::of_shared(name, text))
    }

    /// Reads a file, or every `.json`, `.yaml` and `.yml` file under a directory that is not hidden, in name order.
    ///
    /// `limit` caps their bytes in all.
    pub fn open(path: impl AsRef<Path>, limit: u64) -> Result<Vec<Self>, TopologyError> {
        let (path, name) = (path.as_ref(), path.as_ref().display().to_string());
        let files = if path.is_dir() {
            files_under(path).map_err(|error| unreadable(&name, &error))?
        } else {
            vec![path.into()]
        };
        if files.is_empty() {
            let mut entries = fs::read_dir(path).into_iter().flatten().flatten();
            let has_code = entries.any(|entry| matches!(extension(&entry.path()).as_str(), "tf" | "tofu"));
            let message = if has_code { TERRAFORM_CODE } else { "this directory holds no .json, .yaml or .yml file" };
            return Err(TopologyError::new(TopologyErrorKind::Load, message).in_input(name));
        }
        let sizes = files.iter().filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len());
        if sizes.fold(0, u64::saturating_add) > limit {
            return Err(too_large(&name, limit));
        }
        let mut sources = Vec::new();
        let mut total = 0;
        for file in &files {
            let own_name = file.display().to_string();
            let file = File::open(file).map_err(|error| unreadable(&own_name, &error))?;
            let metadata = file.metadata().ok();
            let size = metadata.as_ref().map_or(0, Metadata::len);
            let mut source = Self::decode(own_name, input::of_file(&file, size, limit), limit)?;
            if let Some(Ok(modified)) = metadata.filter(|_| size >= LARGE_FILE_BYTES).map(|large| large.modified()) {
                source.file = Some(Arc::new(OpenFile { file: Mutex::new(file), size, modified }));
            }
            // A pipe does not say beforehand how much it holds.
            total += if size == 0 { source.text.len() as u64 } else { size };
            if total > limit {
                return Err(too_large(&name, limit));
            }
            sources.push(source);
        }
        Ok(sources)
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }

    pub(crate) fn is_yaml(&self) -> bool {
        match extension(Path::new(&self.name)).as_str() {
            _ if self.host.is_some() => false,
            "json" => false,
            "yaml" | "yml" => true,
            _ => !self.text.trim_start().starts_with(['{', '[']),
        }
    }

    pub(crate) fn error(&self, kind: TopologyErrorKind, message: impl Into<String>) -> TopologyError {
        TopologyError::new(kind, message).in_input(&self.name)
    }
}

impl OpenFile {
    /// `None` unless it still holds what it did.
    pub fn read_again(&self, name: &str) -> Option<Source> {
        let mut file = self.file.lock().ok()?;
        file.rewind().ok()?;
        let source = Source::decode(name.into(), input::of_file(&file, self.size, self.size), self.size).ok()?;
        let now = file.metadata().ok()?;
        (now.len() == self.size && now.modified().ok()? == self.modified).then_some(source)
    }
}

impl fmt::Debug for Source {
    /// Leaves out the text, which may hold secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.name).finish()
    }
}

fn files_under(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut pending) = (Vec::new(), vec![directory.to_owned()]);
    while let Some(directory) = pending.pop() {
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            } else if entry.file_type()?.is_dir() {
                pending.push(entry.path());
            } else if matches!(extension(&entry.path()).as_str(), "json" | "yaml" | "yml") {
                files.push(entry.path());
            }
        }
    }
    files.sort();
    Ok(files)
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn unreadable(name: &str, error: &io::Error) -> TopologyError {
    TopologyError::new(TopologyErrorKind::Load, format!("cannot be read: {error}")).in_input(name)
}

fn too_large(name: &str, limit: u64) -> TopologyError {
    TopologyError::new(TopologyErrorKind::TooLarge, format!("the input is larger than the limit of {limit} bytes"))
        .in_input(name)
}

/// The line and column of a byte.
pub(crate) fn position(text: &str, offset: usize) -> Position {
    advance(Position { line: 1, column: 1 }, &text[..text.floor_char_boundary(offset)])
}

/// The position after `text`, which starts at `from`.
pub(crate) fn advance(from: Position, text: &str) -> Position {
    let Some(last_break) = memchr::memrchr2(b'\n', b'\r', text.as_bytes()) else {
        return Position { column: from.column + text.chars().count(), ..from };
    };
    let breaks = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).count() - text.matches("\r\n").count();
    Position { line: from.line + breaks, column: text[last_break..].chars().count() }
}
