//! The side doors that one replay or restore makes, to each of its destinations.

use std::collections::BTreeMap;
use std::sync::Arc;

use lagomorph_core::Result;

use super::selection::DeadLetters;
use crate::amqp::Session;
use crate::transfer::SideDoors;

pub(super) struct Doors<'a> {
    session: Arc<Session>,
    letters: &'a DeadLetters,
    is_dry_run: bool,
    by_queue: BTreeMap<String, SideDoors>,
}

impl<'a> Doors<'a> {
    pub fn new(session: Arc<Session>, letters: &'a DeadLetters, is_dry_run: bool) -> Self {
        Self { session, letters, is_dry_run, by_queue: BTreeMap::new() }
    }

    /// The exchange that leads to this queue alone, if the user may have one. A dry run only finds that out.
    pub async fn open(&mut self, queue: &str, came_through: &[u8]) -> Result<Option<String>> {
        let doors = self.by_queue.entry(queue.to_owned());
        let doors = doors.or_insert_with(|| SideDoors::between(self.session.clone(), &self.letters.queue, queue));
        if self.is_dry_run { doors.foresee(came_through).await } else { doors.open(came_through).await }
    }

    /// Those that have been opened to a queue.
    pub fn to(&mut self, queue: &str) -> Option<&mut SideDoors> {
        self.by_queue.get_mut(queue)
    }

    /// Has them made again when they are next used, since another run removes them when it ends.
    pub fn doubt(&mut self) {
        self.by_queue.values_mut().for_each(SideDoors::doubt);
    }

    /// Removes this run's doors, and those that killed runs on the same queue have left.
    pub async fn close(&self) -> Result<()> {
        if self.is_dry_run {
            return Ok(());
        }
        for doors in self.by_queue.values() {
            doors.remove().await?;
        }
        let leftovers = self.letters.survey.private_exchanges(&self.letters.queue);
        SideDoors::remove_named(&self.session, leftovers.iter()).await
    }
}
