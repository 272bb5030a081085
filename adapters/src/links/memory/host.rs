//! Runs the machine: it takes turns among callers, tells the time, and wakes the machine at its deadlines.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use event_listener::{Event, EventListener};
use lagomorph_core::Result;
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::model::Definitions;

use super::clock::Clock;
use super::machine::{self, ConnectionId, Lifeline, Moment, Server, Vhost};
use crate::lock::lock;

/// One broker. It has no thread, and a task only while something is due.
pub struct Host {
    state: Mutex<State>,
    changed: Event,
    requests: AtomicU32,
}

struct State {
    server: Server,
    clock: Clock,
    alarm: Option<Alarm>,
}

/// A task that wakes the machine, at its next deadline or before. Dropping it ends the task.
struct Alarm {
    time: Instant,
    _task: smol::Task<()>,
}

impl Host {
    pub fn new() -> Arc<Self> {
        let state = State { server: Server::default(), clock: Clock::new(), alarm: None };
        Arc::new(Self { state: Mutex::new(state), changed: Event::new(), requests: AtomicU32::new(1) })
    }

    pub fn connect(&self, vhost: &str, user: &str, lifeline: Lifeline) -> Result<ConnectionId> {
        let mut state = lock(&self.state);
        let now = state.clock.now();
        let connection = state.server.admit_to(vhost, now)?.connect(user, lifeline);
        self.changed.notify(usize::MAX);
        Ok(connection)
    }

    /// Changes a vhost, at the present time.
    pub fn change<T>(self: &Arc<Self>, name: &str, change: impl FnOnce(&mut Vhost) -> Result<T>) -> Result<T> {
        let mut state = lock(&self.state);
        let now = state.clock.now();
        let vhost =
            state.server.vhosts.get_mut(name).ok_or_else(|| AmqpErrorKind::NotFound.because("no such vhost"))?;
        vhost.catch_up(now);
        let outcome = change(vhost);
        let deadline = vhost.next_deadline();
        self.wake_by(&mut state, deadline);
        drop(state);
        self.changed.notify(usize::MAX);
        outcome
    }

    /// Looks at a vhost, if it exists, as it is at the present time.
    pub fn look<T>(&self, name: &str, look: impl FnOnce(&Vhost) -> T) -> Option<T> {
        let mut state = lock(&self.state);
        let now = state.clock.now();
        let vhost = state.server.vhosts.get_mut(name)?;
        // If anything is due, the alarm is about to ring, and will see to what follows from it.
        vhost.catch_up(now);
        Some(look(vhost))
    }

    /// Changes the whole broker or its clock, and then does all that is due.
    pub fn change_all<T>(self: &Arc<Self>, change: impl FnOnce(&mut Server, &mut Clock) -> T) -> T {
        let mut guard = lock(&self.state);
        let state = &mut *guard;
        state.server.catch_up(state.clock.now());
        let outcome = change(&mut state.server, &mut state.clock);
        let deadline = state.server.catch_up(state.clock.now());
        state.alarm = None;
        self.wake_by(state, deadline);
        drop(guard);
        self.changed.notify(usize::MAX);
        outcome
    }

    pub fn import(self: &Arc<Self>, definitions: &Definitions, home: &str) -> Result<()> {
        self.change_all(|server, clock| machine::import(server, definitions, home, clock.now()))
    }

    /// Gives a request its number, which wraps around.
    pub fn count_request(&self) -> u32 {
        self.requests.fetch_add(1, Ordering::Relaxed)
    }

    /// Ends at the next change to the broker.
    pub fn next_change(&self) -> EventListener {
        self.changed.listen()
    }

    /// An alarm that is set for sooner stays, so a busy queue with a TTL does not set one for each message.
    fn wake_by(self: &Arc<Self>, state: &mut State, deadline: Option<Moment>) {
        let Some(time) = deadline.and_then(|deadline| state.clock.when_it_shows(deadline)) else { return };
        if state.alarm.as_ref().is_some_and(|alarm| alarm.time <= time) {
            return;
        }
        let host = Arc::downgrade(self);
        let task = smol::spawn(async move {
            smol::Timer::at(time).await;
            if let Some(host) = host.upgrade() {
                host.change_all(|_, _| ());
            }
        });
        state.alarm = Some(Alarm { time, _task: task });
    }
}
