//! What a restore is asked to do, and what it reports.

use std::collections::BTreeMap;
use std::path::PathBuf;

use lagomorph_core::Error;
use lagomorph_core::dead_letter::Survey;

use crate::amqp::Connection;
use crate::messaging::dead_letters::outcome::Left;
use crate::messaging::dead_letters::selection::DeadLetters;

/// A [restore](Connection::restore) that has not started.
#[derive(Debug)]
#[must_use]
pub struct Restore {
    /// The connection, the survey and the risks that are taken. It names no queue, since no queue has the originals.
    pub(super) letters: DeadLetters,
    pub(super) to: Option<String>,
    pub(super) dry_run: bool,
    pub(super) leftovers: Option<PathBuf>,
}

/// What a restore has done, or in a dry run would do.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Restored {
    /// The messages in the file.
    pub messages: u64,
    /// Those that were looked at.
    pub read: u64,
    /// How many went to each queue.
    pub restored: BTreeMap<String, u64>,
    /// How many of those were [rekeyed](crate::amqp::Replayed::rekeyed).
    pub rekeyed: u64,
    /// Those that could not be sent safely.
    pub left: Vec<Left>,
    /// The file that now has every message that was not restored, if [one was asked for](Restore::leftovers_to).
    pub leftovers: Option<PathBuf>,
    /// What ended the restore early. The last messages that were sent may have arrived without being counted.
    pub failure: Option<Error>,
}

impl Connection {
    /// Sends each message of a file to the queue that it was saved from, in this connection's vhost, and to no other.
    ///
    /// It has its routing key, properties, headers and body. It is held back where a [replay](DeadLetters::replay)
    /// would hold it back, as from a full queue. The file is not changed, so a second run sends every message again.
    ///
    /// ```no_run
    /// # use lagomorph::{amqp::{Connection, SavedFile}, dead_letter::Survey};
    /// # fn run(connection: Connection, survey: impl Survey + 'static) -> lagomorph::Result<()> {
    /// let mut file = SavedFile::open("dead.jsonl")?;
    /// println!("{:?}", connection.restore(survey).run(&mut file, |_| {}).call()?.restored);
    /// # Ok(()) }
    /// ```
    pub fn restore(&self, survey: impl Survey + 'static) -> Restore {
        Restore { letters: self.dead_letters("", survey), to: None, dry_run: false, leftovers: None }
    }
}

impl Restore {
    /// Sends them all to this queue instead.
    pub fn to(self, queue: impl Into<String>) -> Self {
        Self { to: Some(queue.into()), ..self }
    }

    /// Only counts what would go where.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Goes past every [obstacle that is a risk](lagomorph_core::dead_letter::Obstacle::is_a_risk).
    pub fn force(self, force: bool) -> Self {
        Self { letters: self.letters.force(force), ..self }
    }

    /// If only some messages are restored, writes the others to this new file, so that a later run can send just those.
    pub fn leftovers_to(self, path: impl Into<PathBuf>) -> Self {
        Self { leftovers: Some(path.into()), ..self }
    }

    pub(super) fn queue_for<'a>(&'a self, saved_from: &'a str) -> &'a str {
        self.to.as_deref().unwrap_or(saved_from)
    }
}
