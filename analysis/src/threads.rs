//! Shares work with a second thread, where that pays. No result depends on whether one is used.

use std::panic::resume_unwind;
use std::thread;

/// With fewer objects than this, a thread costs about what it saves.
const FEWEST_OBJECTS: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Threads {
    One,
    Two,
}

impl Threads {
    pub fn available() -> Self {
        let has_two_cores = || thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
        if cfg!(feature = "parallel") && has_two_cores() { Self::Two } else { Self::One }
    }

    pub fn for_objects(count: usize) -> Self {
        if count >= FEWEST_OBJECTS { Self::available() } else { Self::One }
    }

    /// Does both, each once. `here` stays on this thread.
    pub fn join<A, B: Send>(self, here: impl FnOnce() -> A, mut beside: impl FnMut() -> B + Send) -> (A, B) {
        let (first, second) = thread::scope(|scope| {
            let helper = self.spawn(scope, &mut beside);
            (here(), helper.map(finish))
        });
        (first, second.unwrap_or_else(beside))
    }

    /// Starts a helper if there are to be two threads, and the system has one to give.
    fn spawn<'scope, T: Send + 'scope>(
        self,
        scope: &'scope thread::Scope<'scope, '_>,
        work: impl FnOnce() -> T + Send + 'scope,
    ) -> Option<thread::ScopedJoinHandle<'scope, T>> {
        if self == Self::Two { thread::Builder::new().spawn_scoped(scope, work).ok() } else { None }
    }
}

fn finish<T>(helper: thread::ScopedJoinHandle<'_, T>) -> T {
    helper.join().unwrap_or_else(|panic| resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    fn a_join_does_each_once(#[values(Threads::One, Threads::Two)] threads: Threads) {
        let mut calls = 0;
        assert_eq!(threads.join(|| "here", || calls += 1), ("here", ()));
        assert_eq!(calls, 1);
    }
}
