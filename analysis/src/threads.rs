//! Shares work with a second thread, where that pays. No result depends on whether one is used.

use std::panic::resume_unwind;
use std::sync::mpsc;
use std::{mem, thread};

/// With fewer objects than this, a thread costs about what it saves.
const FEWEST_OBJECTS: usize = 2000;
const BATCH: usize = 256;
const BATCHES_AHEAD: usize = 4;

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

    /// Has `consume` see the items of `produce` in their order, on this thread, while more are being made.
    pub fn pipe<T: Send, R: Send>(
        self,
        produce: impl Fn(&mut dyn FnMut(T)) -> R + Sync,
        mut consume: impl FnMut(&T),
    ) -> R {
        let (send_full, full) = mpsc::sync_channel(BATCHES_AHEAD);
        // An allocator frees fastest on the thread that allocated, so each batch goes back there.
        let (send_used, used) = mpsc::channel::<Vec<T>>();
        let produce = &produce;
        let in_batches = move || {
            let mut batch = Vec::new();
            let result = produce(&mut |item| {
                batch.push(item);
                if batch.len() == BATCH {
                    let mut next = used.try_recv().unwrap_or_default();
                    next.clear();
                    drop(send_full.send(mem::replace(&mut batch, next)));
                }
            });
            drop(send_full.send(batch));
            result
        };
        thread::scope(|scope| {
            let Some(helper) = self.spawn(scope, in_batches) else { return produce(&mut |item| consume(&item)) };
            for batch in full {
                batch.iter().for_each(&mut consume);
                drop(send_used.send(batch));
            }
            finish(helper)
        })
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
    fn a_pipe_keeps_every_item_in_order(
        #[values(Threads::One, Threads::Two)] threads: Threads,
        #[values(0, 1, BATCH, 20 * BATCH + 1)] count: usize,
    ) {
        let mut seen = Vec::new();
        threads.pipe(|emit| (0..count).for_each(emit), |&item| seen.push(item));
        assert_eq!(seen, Vec::from_iter(0..count));
    }

    #[rstest]
    fn a_join_does_each_once(#[values(Threads::One, Threads::Two)] threads: Threads) {
        let mut calls = 0;
        assert_eq!(threads.join(|| "here", || calls += 1), ("here", ()));
        assert_eq!(calls, 1);
    }
}
