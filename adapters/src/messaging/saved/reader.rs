//! Reading a file of messages, a line at a time.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use lagomorph_core::{Error, Result, text};

use super::line::SavedMessage;

/// A message of 128 MiB fits, even if JSON needs six bytes for each of its own.
const LONGEST_LINE: u64 = 1 << 30;

/// The queue that messages were saved from.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct SavedFrom {
    /// Its vhost.
    pub vhost: String,
    /// Its name.
    pub queue: String,
}

/// A file of saved messages, in which every line is known to be sound.
#[derive(Debug)]
pub struct SavedFile {
    path: PathBuf,
    /// It stays open, so an editor that replaces the file cannot change what was checked.
    file: File,
    counts: BTreeMap<SavedFrom, u64>,
}

impl SavedFile {
    /// Reads a whole file, and names the first line that is damaged. It blocks, and keeps no message in memory.
    ///
    /// It may have a byte-order mark, CRLF and blank lines. A pipe is copied to a temporary file that has no name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = rereadable(path).map_err(|error| unreadable(path, &error))?;
        let mut saved = Self { path: path.to_owned(), file, counts: BTreeMap::new() };
        let mut counts = BTreeMap::new();
        for message in saved.messages()? {
            let SavedMessage { vhost, queue, .. } = message?;
            *counts.entry(SavedFrom { vhost, queue }).or_default() += 1;
        }
        Ok(Self { counts, ..saved })
    }

    /// How many messages it has from each queue.
    pub fn counts(&self) -> &BTreeMap<SavedFrom, u64> {
        &self.counts
    }

    /// Its messages, from the first.
    pub fn messages(&mut self) -> Result<impl Iterator<Item = Result<SavedMessage>> + Send + '_> {
        self.file.rewind().map_err(|error| unreadable(&self.path, &error))?;
        // Windows tools write UTF-16 with a byte-order mark. Anything else passes through, to be checked as UTF-8.
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(&self.file);
        let mut lines = Lines::new(&self.path, text);
        Ok(std::iter::from_fn(move || match lines.advance() {
            Ok(true) => Some(lines.message()),
            Ok(false) => None,
            Err(error) => Some(Err(error)),
        }))
    }
}

fn rereadable(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    if file.metadata()?.is_file() {
        return Ok(file);
    }
    let mut source = BufReader::new(file);
    let mut copy = tempfile::tempfile()?;
    // A device may never end, so a start that is no text is all that is taken from one.
    let start = source.fill_buf()?;
    if start.windows(4).any(|bytes| bytes == [0; 4]) {
        return Err(io::Error::other("it is not text"));
    }
    io::copy(&mut source, &mut copy)?;
    Ok(copy)
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::InvalidInput(format!("cannot read {}: {error}", path.display()))
}

/// The lines of a file that are not blank.
pub(super) struct Lines<'a, R> {
    path: &'a Path,
    source: BufReader<R>,
    number: u64,
    /// The current line, with its end if it has one.
    pub current: Vec<u8>,
}

impl<'a, R: Read> Lines<'a, R> {
    pub fn new(path: &'a Path, source: R) -> Self {
        Self { path, source: BufReader::new(source), number: 0, current: Vec::new() }
    }

    /// Goes to the next line. It is false at the end of the file.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            self.current.clear();
            self.number += 1;
            let read = self.source.by_ref().take(LONGEST_LINE + 1).read_until(b'\n', &mut self.current);
            match read.map_err(|error| unreadable(self.path, &error))? as u64 {
                0 => return Ok(false),
                length if length > LONGEST_LINE => {
                    return Err(self.damaged(format_args!("it is longer than {}", text::bytes(LONGEST_LINE))));
                }
                _ if self.current.trim_ascii().is_empty() => {}
                _ => return Ok(true),
            }
        }
    }

    pub fn message(&self) -> Result<SavedMessage> {
        let line = str::from_utf8(&self.current).map_err(|_| self.damaged("it is not UTF-8"))?;
        SavedMessage::from_line(line.trim_end()).map_err(|problem| self.damaged(problem))
    }

    fn damaged(&self, problem: impl Display) -> Error {
        Error::InvalidInput(format!("{}: line {}: {problem}", self.path.display(), self.number))
    }
}
