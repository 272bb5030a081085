//! The commands that every transport is timed on.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use lagomorph::amqp::{self, Config, Delivery, Message};
use lagomorph::declare::Queue;

pub const BODY: &[u8] = &[7; 200];

pub struct Work {
    pub queue: Queue,
    pub count: usize,
    pub batch: usize,
    pub prefetch: u16,
}

/// When the clock stops.
#[derive(Clone, Copy)]
#[expect(dead_code, reason = "Each benchmark uses only one.")]
pub enum End {
    LastHandled,
    /// The broker has every acknowledgement. On a quorum queue, closing takes a tenth of a second however few those are.
    Closed,
}

impl Work {
    pub fn all() -> [Self; 4] {
        [
            Self { queue: Queue::new("classic"), count: 2_000, batch: 1, prefetch: 200 },
            Self { queue: Queue::new("classic"), count: 30_000, batch: 100, prefetch: 200 },
            // By default a server holds one command from a quorum queue.
            Self { queue: Queue::quorum("quorum"), count: 2_000, batch: 100, prefetch: 1 },
            Self { queue: Queue::quorum("quorum"), count: 20_000, batch: 100, prefetch: 32 },
        ]
    }

    /// Sends the commands, waiting for the confirms of each batch, while a server on a second connection handles them.
    pub fn time_on(&self, url: &str, end: End) -> Duration {
        let [sender, server] = [(); 2].map(|()| amqp::connect(Config::new(url).unwrap()).call().unwrap());
        let jobs = sender.commands(&self.queue);
        let served = server.commands(&self.queue).prefetch(self.prefetch);
        let messages = vec![Message::new(BODY); self.batch];
        let handled = AtomicUsize::new(0);
        let (finish, finished) = smol::channel::bounded(1);
        let handler = |_: Delivery| async {
            if handled.fetch_add(1, Ordering::Relaxed) + 1 == self.count { finish.send(()).await } else { Ok(()) }
        };
        let start = Instant::now();
        let until_handled = std::thread::scope(|scope| {
            scope.spawn(|| served.serve(handler).call().unwrap());
            for _ in 0..self.count / self.batch {
                jobs.send_all(&messages).call().unwrap();
            }
            finished.recv_blocking().unwrap();
            let until_handled = start.elapsed();
            server.close().call().unwrap();
            until_handled
        });
        match end {
            End::LastHandled => until_handled,
            End::Closed => start.elapsed(),
        }
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { queue: Queue { name, .. }, count, batch, prefetch } = self;
        write!(f, "{count} commands, {name}, confirmed {batch} at a time, prefetch {prefetch}")
    }
}
