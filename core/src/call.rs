//! The call that each method of a client returns, and the three ways to run it.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use crate::error::{Error, Result};
use crate::flow::{BoxFuture, Flow, InFlow, Input, Step};
use crate::transport::{AsyncTransport, BlockingTransport};

/// Makes the body of a workflow.
type Start<T> = Box<dyn FnOnce(InFlow) -> BoxFuture<Result<T>> + Send>;

/// Work that has not started. Run it with [`call`](Self::call), `.await` or [`into_flow`](Self::into_flow).
///
/// Over an [`AsyncTransport`] it is a future, so it can be joined or spawned. It is `Send`, borrows nothing, and may be
/// dropped at any point. A blocking client's call is none, and the compiler says to write `.call()`:
///
/// ```compile_fail,E0277
/// # use lagomorph_core::{Client, transport::BlockingTransport};
/// async fn name(client: Client<impl BlockingTransport>) {
///     client.cluster_name().await;
/// }
/// ```
#[must_use = "a call does nothing until `.call()`, `.await` or `.into_flow()`"]
pub struct Call<X, T> {
    transport: Arc<X>,
    /// The first poll takes this.
    start: Option<Start<T>>,
    running: Option<BoxFuture<Result<T>>>,
}

impl<X, T> Call<X, T> {
    pub(crate) fn new(transport: Arc<X>, start: Start<T>) -> Self {
        Self { transport, start: Some(start), running: None }
    }

    /// Runs on this thread.
    pub fn call(self) -> Result<T>
    where
        X: BlockingTransport,
    {
        let transport = self.transport.clone();
        let mut flow = self.into_flow();
        let mut input = Input::Start;
        loop {
            input = match flow.resume(input) {
                Step::Done(outcome) => return outcome,
                Step::Send(request) => Input::Response(transport.send(request)),
                Step::Sleep(duration) => {
                    transport.sleep(duration);
                    Input::Woke
                }
            };
        }
    }

    /// Leaves the sending to the caller.
    pub fn into_flow(mut self) -> Flow<T> {
        Flow::new(self.take_start())
    }

    fn take_start(&mut self) -> Start<T> {
        self.start.take().unwrap_or_else(|| {
            Box::new(|_| Box::pin(async { Err(Error::InvalidInput("this call has already been started".into())) }))
        })
    }
}

impl<X, T: 'static> Call<X, T> {
    /// Turns "not found" into `None`.
    pub fn optional(self) -> Call<X, Option<T>> {
        self.then(|outcome| match outcome {
            Err(error) if error.is_not_found() => Ok(None),
            outcome => outcome.map(Some),
        })
    }

    pub(crate) fn map<U>(self, convert: impl FnOnce(T) -> U + Send + 'static) -> Call<X, U> {
        self.then(|outcome| outcome.map(convert))
    }

    pub(crate) fn then<U>(mut self, convert: impl FnOnce(Result<T>) -> Result<U> + Send + 'static) -> Call<X, U> {
        let first = self.take_start();
        let start = move |io| -> BoxFuture<_> {
            let inner = first(io);
            Box::pin(async move { convert(inner.await) })
        };
        Call::new(self.transport, Box::new(start))
    }
}

impl<X: AsyncTransport, T: Send + 'static> Future for Call<X, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let running = match self.running.take() {
            Some(running) => running,
            None => Box::pin(drive(Flow::new(self.take_start()), self.transport.clone())),
        };
        let outcome = ready!(self.running.insert(running).as_mut().poll(context));
        self.running = None;
        Poll::Ready(outcome)
    }
}

async fn drive<T>(mut flow: Flow<T>, transport: Arc<impl AsyncTransport>) -> Result<T> {
    let mut input = Input::Start;
    loop {
        input = match flow.resume(input) {
            Step::Done(outcome) => return outcome,
            Step::Send(request) => Input::Response(transport.send(request).await),
            Step::Sleep(duration) => {
                transport.sleep(duration).await;
                Input::Woke
            }
        };
    }
}

impl<X, T> fmt::Debug for Call<X, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}
