//! A server that has yet to run, and the ways to stop it.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use lagomorph_core::Result;
use smol::Timer;
use smol::future::or;
use smol::lock::OnceCell;

use super::custody::Custody;
use super::inbox::Source;
use super::readiness::{Readiness, Reporter};
use crate::amqp::errors::is_cut_off;
use crate::amqp::{Call, Connection, LONGEST_RECONNECT_WAIT, backoff};

/// Serves a queue once it is run, with `.await`, a spawn or [`call`](Self::call).
///
/// It goes on through any outage. It ends when its [shutdown](Self::until) comes, when its connection is
/// [closed](Connection::close), or with an error when access is refused. In each case its running handlers finish.
///
/// Dropping it, as a `select!` does, must drop the futures of its running handlers too. Their commands then return to
/// the queue, with no failure on record and no count toward a delivery limit. `close` waits until they have.
#[must_use = "a server does nothing until `.call()` or `.await`"]
pub struct Server<'a> {
    work: Call<'a, ()>,
    stop: Stop,
    readiness: Readiness,
}

/// The news that one server is to stop.
#[derive(Clone)]
pub(super) struct Stop {
    connection: Connection,
    is_asked: Arc<OnceCell<()>>,
}

impl<'a> Server<'a> {
    /// A server that subscribes, and then does `work`. That must end soon after the stop has come.
    pub(super) fn new<Work>(
        connection: &Connection,
        source: Source,
        work: impl FnOnce(Custody, Stop) -> Work + Send + 'a,
    ) -> Self
    where
        Work: Future<Output = Result<()>> + Send,
    {
        let stop = Stop { connection: connection.clone(), is_asked: Arc::default() };
        let reporter = Reporter::default();
        let readiness = reporter.readiness();
        let own_stop = stop.clone();
        let serving = async move {
            let _serving = stop.connection.begin_serving();
            match subscribe(&stop, Arc::new(source), reporter).await? {
                Some(inbox) => work(inbox, stop.clone()).await,
                None => Ok(()),
            }
        };
        Self { work: Call::new(serving), stop: own_stop, readiness }
    }

    /// Stops this server, and no other, when `shutdown` completes. It takes no more, and lets its handlers finish.
    ///
    /// ```no_run
    /// # async fn run(jobs: lagomorph::amqp::Commands, ctrl_c: impl Future + Send) -> lagomorph::Result<()> {
    /// jobs.serve(async |job| job.parse::<u32>().map(|id| println!("{id}"))).until(ctrl_c).await
    /// # }
    /// ```
    pub fn until(self, shutdown: impl Future + Send + 'a) -> Self {
        let is_asked = self.stop.is_asked.clone();
        let ask_to_stop = async move {
            shutdown.await;
            is_asked.get_or_init(|| async {}).await;
            std::future::pending().await
        };
        Self { work: Call::new(or(ask_to_stop, self.work)), ..self }
    }

    /// Says whether this server is taking messages, from any task or thread.
    pub fn readiness(&self) -> Readiness {
        self.readiness.clone()
    }

    /// Runs on this thread.
    pub fn call(self) -> Result<()> {
        self.work.call()
    }
}

/// Subscribes however long the broker is away, where a call gives up at its timeout. `None` means that the stop has come.
async fn subscribe(stop: &Stop, source: Arc<Source>, reporter: Reporter) -> Result<Option<Custody>> {
    let mut waits = 0;
    loop {
        // Only the wait for the broker is cut short. What comes once subscribing has begun must be dealt with.
        let opened = match stop.unless_stopping(stop.connection.live_session()).await {
            Some(Ok(_)) => Custody::open(&stop.connection, source.clone(), reporter.clone()).await,
            Some(Err(error)) => Err(error),
            None => return Ok(None),
        };
        match opened {
            Err(error) if is_cut_off(&error) => tracing::warn!(%error, "a server starts once the broker is back"),
            outcome => return outcome.map(Some),
        }
        stop.unless_stopping(Timer::after(backoff(waits, LONGEST_RECONNECT_WAIT))).await;
        waits = waits.saturating_add(1);
    }
}

impl Stop {
    /// The work's result, or `None` as soon as the server is to stop.
    pub async fn unless_stopping<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let asked = async {
            self.is_asked.wait().await;
        };
        let stopping = async {
            or(asked, self.connection.closing()).await;
            None
        };
        or(stopping, async { Some(work.await) }).await
    }
}

impl Future for Server<'_> {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        Pin::new(&mut self.work).poll(context)
    }
}

impl<'a> From<Server<'a>> for Call<'a, ()> {
    fn from(server: Server<'a>) -> Self {
        server.work
    }
}

impl fmt::Debug for Server<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("readiness", &self.readiness).finish_non_exhaustive()
    }
}
