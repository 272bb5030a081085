//! What a vhost does as time passes.

use super::state::{Appointment, Vhost};
use crate::links::memory::machine::ids::{Moment, QueueId};
use crate::links::memory::machine::queue::Queue;

impl Vhost {
    /// Does all that has fallen due, each thing at its own time. So one long step leads where many short ones would.
    pub fn catch_up(&mut self, now: Moment) {
        self.present = self.present.max(now);
        while let Some(&Appointment { time, queue }) = self.schedule.first()
            && time <= self.present
        {
            self.turn.now = self.turn.now.max(time);
            self.attend_to(queue);
        }
        self.turn.now = self.present;
    }

    /// When it next has something to do by itself.
    pub fn next_deadline(&self) -> Option<Moment> {
        self.schedule.first().map(|appointment| appointment.time)
    }

    fn attend_to(&mut self, id: QueueId) {
        if self.queues.get(&id).and_then(Queue::end_of_lease).is_some_and(|end| end <= self.turn.now) {
            self.remove_queue(id);
            return;
        }
        for stranded in self.change(id, |queue, turn| queue.stranded.take_due(turn.now)).unwrap_or_default() {
            self.forward(id, stranded);
        }
        self.change(id, Queue::run);
        self.follow_departures();
    }
}
