//! A connection that outlasts its sessions.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Result, RetryPolicy, Secret};
use smol::lock::{OnceCell, RwLock, RwLockReadGuardArc};
use smol::{Task, Timer};

use super::call::{Call, within};
use super::config::Config;
use super::errors::is_cut_off;
use super::session::Session;
use crate::lock::lock;

pub(crate) const LONGEST_RECONNECT_WAIT: Duration = Duration::from_secs(3);
/// A login that is refused is tried more rarely, since the broker logs each attempt and a directory may count them.
const LONGEST_WAIT_AFTER_REFUSAL: Duration = Duration::from_secs(60);

/// A connection to one vhost, which is made again when it breaks. Clones share it.
///
/// A call waits for a broker that is away, up to the [timeout](Config::with_timeout). One that is cut off after it
/// may have taken effect, such as a publish, fails with [`OutcomeUnknown`](lagomorph_core::Error::OutcomeUnknown).
#[derive(Clone)]
pub struct Connection(Arc<Shared>);

struct Shared {
    /// Only its login changes.
    config: Mutex<Config>,
    vhost: String,
    timeout: Duration,
    session: Mutex<Arc<Session>>,
    /// Whoever holds this is making the next session.
    connecting: smol::lock::Mutex<()>,
    /// Each server holds this for reading, so that closing can wait for them.
    serving: Arc<RwLock<()>>,
    closing: OnceCell<()>,
    /// It ends when the last clone is dropped.
    mending: OnceLock<Task<()>>,
}

/// How a [`Connection`] stands, for a readiness probe.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConnectionState {
    /// Calls go to the broker at once.
    Connected,
    /// The broker takes no publish from it, as during a memory or disk alarm.
    Blocked,
    /// It has broken, and is being made again.
    Reconnecting,
    /// [`Connection::close`] has been called.
    Closed,
}

/// Connects. Each node is tried only once, so a wrong address or login fails at once.
pub fn connect(config: Config) -> Call<'static, Connection> {
    Call::new(async move {
        let session = Session::open(&config).await?;
        let shared = Arc::new(Shared {
            vhost: config.vhost().to_owned(),
            timeout: config.timeout,
            config: Mutex::new(config),
            session: Mutex::new(Arc::new(session)),
            connecting: smol::lock::Mutex::default(),
            serving: Arc::default(),
            closing: OnceCell::new(),
            mending: OnceLock::new(),
        });
        shared.mending.get_or_init(|| smol::spawn(keep_mending(Arc::downgrade(&shared))));
        Ok(Connection(shared))
    })
}

/// Reconnects even if no call asks for it. A service that is not ready gets no traffic, and would never be ready again.
async fn keep_mending(shared: Weak<Shared>) {
    let mut waits = 0;
    let mut longest_wait = LONGEST_RECONNECT_WAIT;
    // No clone is held during a wait, since that would keep a connection that nobody uses.
    while let Some(session) = shared.upgrade().map(|shared| Connection(shared).latest_session()) {
        session.link.ended().await;
        Timer::after(backoff(waits, longest_wait)).await;
        let Some(connection) = shared.upgrade().map(Connection).filter(|connection| !connection.is_closing()) else {
            return;
        };
        match connection.session().await {
            Ok(_) => waits = 0,
            Err(error) => {
                tracing::debug!(%error, "cannot reconnect yet");
                longest_wait = if is_cut_off(&error) { LONGEST_RECONNECT_WAIT } else { LONGEST_WAIT_AFTER_REFUSAL };
                waits = waits.saturating_add(1);
            }
        }
    }
}

impl Connection {
    /// Ends subscriptions and servers, waits up to the timeout for the handlers that are running, and disconnects.
    pub fn close(&self) -> Call<'_, ()> {
        Call::new(async {
            self.0.closing.get_or_init(|| async {}).await;
            let served = within(self.timeout(), async { Ok(self.0.serving.write().await) }).await;
            let session = self.latest_session();
            if session.link.is_open() {
                session.farewell(session.link.close()).await?;
            }
            served.map(drop)
        })
    }

    /// How it stands now. This asks the broker nothing, so a silent break shows only once heartbeats are missed.
    pub fn state(&self) -> ConnectionState {
        let session = self.latest_session();
        if self.is_closing() {
            ConnectionState::Closed
        } else if !session.link.is_open() {
            ConnectionState::Reconnecting
        } else if session.link.is_blocked() {
            ConnectionState::Blocked
        } else {
            ConnectionState::Connected
        }
    }

    /// Whether it is [connected](ConnectionState::Connected).
    pub fn is_ready(&self) -> bool {
        self.state() == ConnectionState::Connected
    }

    /// Takes a newer password or token, or another user's login, with no break in the connection.
    ///
    /// Every reconnection uses it. If the user is the same, the broker gets it at once, so that an OAuth 2 token is
    /// replaced before it expires. The broker ends the connection over a token that it refuses.
    pub fn set_login(&self, user: impl Into<String>, password: impl Into<Secret>) -> Call<'_, ()> {
        let user = user.into();
        let password = password.into();
        Call::new(async move {
            // A session that is being made has read the old login, so it must stand before it can be told.
            let _no_attempt = self.0.connecting.lock().await;
            let config = self.config().with_login(user, password);
            let login = config.options.login.clone();
            *lock(&self.0.config) = config;
            let session = self.latest_session();
            if !session.link.is_open() || session.user != login.user {
                return Ok(());
            }
            session.in_time(session.link.renew_login(&login)).await
        })
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.0.timeout
    }

    pub(crate) fn vhost(&self) -> &str {
        &self.0.vhost
    }

    fn config(&self) -> Config {
        lock(&self.0.config).clone()
    }

    /// A second link, which is the caller's own and is not made again.
    pub(crate) async fn spare_session(&self) -> Result<Session> {
        Session::open(&self.config()).await
    }

    /// Makes [`close`](Self::close) wait for as long as the guard is held. There is none once that is waiting.
    pub(crate) fn begin_serving(&self) -> Option<RwLockReadGuardArc<()>> {
        self.0.serving.try_read_arc()
    }

    fn is_closing(&self) -> bool {
        self.0.closing.is_initialized()
    }

    /// Waits until [`close`](Self::close) is called.
    pub(crate) async fn closing(&self) {
        self.0.closing.wait().await;
    }

    fn latest_session(&self) -> Arc<Session> {
        lock(&self.0.session).clone()
    }

    fn open_session(&self) -> Option<Arc<Session>> {
        Some(self.latest_session()).filter(|session| session.link.is_open())
    }

    async fn session(&self) -> Result<Arc<Session>> {
        if let Some(session) = self.open_session() {
            return Ok(session);
        }
        let _turn = self.0.connecting.lock().await;
        if let Some(session) = self.open_session() {
            return Ok(session);
        }
        let closed = async {
            self.closing().await;
            Err(AmqpErrorKind::Closed.because("`close` was called on this connection"))
        };
        let session = Arc::new(smol::future::or(closed, self.spare_session()).await?);
        *lock(&self.0.session) = session.clone();
        tracing::info!(vhost = self.vhost(), "reconnected");
        Ok(session)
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
            Timer::after(wait).await;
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
        f.debug_tuple("Connection").field(&self.config()).finish()
    }
}
