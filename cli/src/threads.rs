//! Gives a second thread what does not depend on the first. No result depends on whether one can be had.

use std::panic::resume_unwind;
use std::sync::mpsc;
use std::thread;

const BATCH: usize = 256;
const BATCHES_AHEAD: usize = 16;

/// Does both, each once. `here` stays on this thread.
pub fn both<A, B: Send>(here: impl FnOnce() -> A, beside: impl Fn() -> B + Sync) -> (A, B) {
    thread::scope(|scope| {
        let helper = thread::Builder::new().spawn_scoped(scope, &beside);
        (here(), helper.map_or_else(|_| beside(), finish))
    })
}

/// Has `consume` take the items in their order, while another thread makes the next ones.
pub fn ahead<T: Send, E>(
    mut items: impl Iterator<Item = T> + Send,
    mut consume: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    let (send, batches) = mpsc::sync_channel(BATCHES_AHEAD);
    let unmade = &mut items;
    let produce = move || {
        loop {
            let batch = Vec::from_iter(unmade.take(BATCH));
            if batch.is_empty() || send.send(batch).is_err() {
                break;
            }
        }
    };
    thread::scope(|scope| {
        let helper = thread::Builder::new().spawn_scoped(scope, produce);
        let outcome = batches.into_iter().flatten().try_for_each(&mut consume);
        if let Ok(helper) = helper {
            finish(helper);
        }
        outcome
    })?;
    // Items are left only if the system had no thread to give.
    items.try_for_each(consume)
}

fn finish<T>(helper: thread::ScopedJoinHandle<'_, T>) -> T {
    helper.join().unwrap_or_else(|panic| resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_in_order_until_one_is_refused() {
        let mut seen = Vec::new();
        let outcome = ahead(0.., |item| {
            seen.push(item);
            if item < 40 * BATCH { Ok(()) } else { Err(item) }
        });
        assert_eq!((outcome, seen), (Err(40 * BATCH), Vec::from_iter(0..=40 * BATCH)));
    }
}
