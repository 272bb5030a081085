//! Results go to standard output or a file, and everything else to standard error.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::Serialize;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot write {target}: {cause}")]
pub struct WriteError {
    target: String,
    cause: io::Error,
}

/// Writes to standard output. A closed pipe ends the writing quietly, and leaves the exit code to the command.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), WriteError> {
    stream(write).map(drop)
}

/// Prints one part of an output that has no end, and says whether anybody still reads it.
pub fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<bool, WriteError> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(cause) => Err(WriteError { target: "the output".into(), cause }),
    }
}

#[derive(Serialize)]
struct Document<'a, T> {
    schema: u32,
    #[serde(flatten)]
    content: &'a T,
}

const SCHEMA: u32 = 1;

/// Prints an object as a versioned JSON document.
pub fn print_json(content: &impl Serialize) -> Result<(), WriteError> {
    print(|out| {
        // The serialiser writes a few bytes at a time, which is much quicker where it knows the writer's type.
        let mut out = BufWriter::with_capacity(1 << 16, out);
        serde_json::to_writer_pretty(&mut out, &Document { schema: SCHEMA, content })?;
        writeln!(out)?;
        out.flush()
    })
}

/// Writes such a document on one line.
pub fn write_json_line(out: &mut dyn Write, content: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, &Document { schema: SCHEMA, content })?;
    writeln!(out)
}

/// A document as YAML, in the style of the files that `export` writes.
pub fn yaml(document: &impl Serialize) -> Result<String, impl std::error::Error + Send + Sync + 'static> {
    let options = serde_saphyr::ser_options! { compact_list_indent: false, prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(document, options)
}

/// Writes one line to standard error.
pub fn note(line: impl Display) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(io::stderr(), "{}", printable(&line.to_string()));
}

/// Escapes the characters by which a name or a server's words could drive a terminal or reorder its text.
pub fn printable(text: &str) -> String {
    escaped(text).into_owned()
}

/// The same as [`printable`], without a copy of a text that is safe as it is.
pub fn escaped(text: &str) -> Cow<'_, str> {
    // Without an early exit, this tests many bytes at once.
    let is_plain_ascii = text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'));
    if is_plain_ascii || !text.contains(is_unprintable) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe.into()
}

fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `1 queue` or `2 queues`.
pub fn count(number: usize, noun: &str) -> String {
    if number == 1 { format!("1 {noun}") } else { format!("{number} {noun}s") }
}

/// `1 message` or `2 messages`.
pub fn messages(number: u64) -> String {
    count(usize::try_from(number).unwrap_or(usize::MAX), "message")
}

/// Writes a file whole or not at all. The path `-` is standard output.
pub fn write_file(path: &Path, content: &[u8]) -> Result<(), WriteError> {
    if path == Path::new("-") {
        return print(|out| out.write_all(content));
    }
    replace(path, content).map_err(|cause| WriteError { target: path.display().to_string(), cause })
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // Renaming over a device or a pipe would replace it, instead of writing to it.
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return fs::write(path, content);
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    // Unlike `tempfile_in`, this gives a new file the usual permissions.
    let mut draft =
        tempfile::Builder::new().make_in(target.parent().unwrap_or(&target), |draft| fs::File::create_new(draft))?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    draft.persist(target)?;
    Ok(())
}
