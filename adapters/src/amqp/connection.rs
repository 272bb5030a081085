//! A connection that outlasts its TCP sessions.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Result, RetryPolicy};
use smol::lock::{Mutex, OnceCell, RwLock, RwLockReadGuard};

use super::call::{Call, within};
use super::config::Config;
use super::session::Session;

pub(crate) const LONGEST_RECONNECT_WAIT: Duration = Duration::from_secs(3);

/// A connection to one vhost, which is made again when it breaks. Clones share it.
///
/// A call waits for a broker that is away, up to the [timeout](Config::with_timeout). One that is cut off after it
/// may have taken effect, such as a publish, fails with [`OutcomeUnknown`](lagomorph_core::Error::OutcomeUnknown).
#[derive(Clone)]
pub struct Connection(Arc<Shared>);

struct Shared {
    config: Config,
    /// Each server holds this for reading, so that closing can wait for them.
    serving: RwLock<()>,
    session: Mutex<Arc<Session>>,
    closing: OnceCell<()>,
}

/// Connects. This first attempt is not repeated, so a wrong address or login fails at once.
pub fn connect(config: Config) -> Call<'static, Connection> {
    Call::new(async move {
        let session = Mutex::new(Arc::new(Session::open(&config).await?));
        Ok(Connection(Arc::new(Shared { config, session, serving: RwLock::new(()), closing: OnceCell::new() })))
    })
}

impl Connection {
    /// Ends subscriptions and servers, waits up to the timeout for the handlers that are running, and disconnects.
    pub fn close(&self) -> Call<'_, ()> {
        Call::new(async {
            self.0.closing.get_or_init(|| async {}).await;
            let served = within(self.0.config.timeout, async { Ok(self.0.serving.write().await) }).await;
            let session = self.0.session.lock().await;
            if session.link.is_open() {
                session.farewell(session.link.close()).await?;
            }
            served.map(drop)
        })
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.0.config.timeout
    }

    pub(crate) fn vhost(&self) -> &str {
        self.0.config.vhost()
    }

    /// A second TCP connection, which is the caller's own and is not made again.
    pub(crate) async fn spare_session(&self) -> Result<Session> {
        Session::open(&self.0.config).await
    }

    /// Makes [`close`](Self::close) wait for as long as the guard is held.
    pub(crate) async fn begin_serving(&self) -> RwLockReadGuard<'_, ()> {
        self.0.serving.read().await
    }

    fn is_closing(&self) -> bool {
        self.0.closing.is_initialized()
    }

    /// The work's result, or `None` as soon as the connection is closing.
    pub(crate) async fn unless_closing<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let closing = async {
            self.0.closing.wait().await;
            None
        };
        smol::future::or(closing, async { Some(work.await) }).await
    }

    async fn session(&self) -> Result<Arc<Session>> {
        let mut session = self.0.session.lock().await;
        if !session.link.is_open() {
            if self.is_closing() {
                return Err(AmqpErrorKind::Closed.because("`close` was called on this connection"));
            }
            *session = Arc::new(Session::open(&self.0.config).await?);
            tracing::info!(address = self.0.config.address(), "reconnected");
        }
        Ok(session.clone())
    }

    /// Runs work that is safe to repeat, on a new session if the broker has been away.
    pub(crate) async fn retrying<T, F: Future<Output = Result<T>>>(
        &self,
        work: impl Fn(Arc<Session>) -> F,
    ) -> Result<T> {
        let start = Instant::now();
        let timeout = self.timeout();
        let mut waits = 0;
        loop {
            // Callers take turns to connect, and none should wait for the timeouts of all before it.
            let outcome = match within(timeout, self.session()).await {
                Ok(session) => work(session).await,
                Err(error) => Err(error),
            };
            let error = match outcome {
                Err(error) if error.amqp_kind() == Some(AmqpErrorKind::Connection) => error,
                outcome => return outcome,
            };
            let wait = backoff(waits, LONGEST_RECONNECT_WAIT);
            if start.elapsed() + wait > timeout {
                return Err(error);
            }
            tracing::warn!(%error, ?wait, "cannot reach the broker; trying again after a wait");
            smol::Timer::after(wait).await;
            waits += 1;
        }
    }

    /// A session for work that is not safe to repeat.
    pub(crate) async fn live_session(&self) -> Result<Arc<Session>> {
        self.retrying(|session| async { Ok(session) }).await
    }
}

/// The wait after this many earlier ones: from 200 ms, doubling up to `longest`, with jitter.
pub(crate) fn backoff(waits: u32, longest: Duration) -> Duration {
    let mut policy = RetryPolicy::default();
    policy.max_backoff = longest;
    policy.backoff(waits, fastrand::f64())
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Connection").field(&self.0.config).finish()
    }
}
