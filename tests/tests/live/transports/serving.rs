//! Servers of commands: their verdicts, and how they stop.

use std::error::Error;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lagomorph::Result;
use lagomorph::amqp::{self, Delivery, Message};
use smol::Timer;
use smol::channel::unbounded;

use super::site::{Site, text};

#[derive(Default)]
struct Database {
    rows: Mutex<Vec<u32>>,
}

impl Database {
    async fn save(&self, row: u32) -> Result<(), Box<dyn Error + Send + Sync>> {
        self.rows.lock().unwrap().push(row);
        Ok(())
    }
}

/// An application's own error, which has the handler's verdict as its cause.
#[derive(Debug)]
struct RefundFailed(lagomorph::Error);

impl std::fmt::Display for RefundFailed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("cannot refund")
    }
}

impl Error for RefundFailed {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

pub async fn a_spawned_server_parks_what_it_cannot_parse_and_goes_on(site: &Site) -> Result<()> {
    let database = Arc::new(Database::default());
    let db = database.clone();
    let connection = site.connect_again().await?;
    let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let server = tokio.spawn(connection.commands("rows").serve(async move |d| db.save(d.parse()?).await));

    site.send("rows", &["1", "2", "three"]).await?;
    let parked = site.take("rows.parking").await?;
    connection.close().await?;
    server.await.unwrap()?;
    assert_eq!(*database.rows.lock().unwrap(), [1, 2]);
    assert_eq!((text(&parked), parked.history().origin().unwrap().queue.as_str()), ("three".into(), "rows"));
    assert!(site.drain("rows").await?.is_empty());
    Ok(())
}

pub async fn a_verdict_counts_inside_another_error_whose_causes_are_kept(site: &Site) -> Result<()> {
    site.send("refunds", &["1"]).await?;
    let refund = amqp::blocking(|_| -> Result<(), Box<dyn Error>> {
        Err(RefundFailed(amqp::park("no order at postgres://shop:hunter2@db")).into())
    });
    let parked = async {
        let failure = site.take("refunds.parking").await.unwrap().header("x-lagomorph-failure").unwrap();
        let words = failure.as_str().unwrap();
        assert!(words.starts_with("cannot refund: no order at postgres://") && words.ends_with("@db"), "{words}");
        assert!(!words.contains("hunter2"), "{words}");
    };
    site.connection.commands("refunds").serve(refund).until(parked).await
}

pub async fn a_command_that_fails_is_tried_again(site: &Site) -> Result<()> {
    site.send("jobs", &["flaky"]).await?;
    let attempts = AtomicU32::new(0);
    let (succeeded, success) = unbounded();
    let handler = async |job: Delivery| {
        if attempts.fetch_add(1, Ordering::SeqCst) == 0 {
            return Err("the database is away");
        }
        succeeded.send(text(&job)).await.map_err(|_| "nobody listens")
    };
    site.connection.commands("jobs").serve(handler).until(success.recv()).await?;
    assert_eq!(attempts.into_inner(), 2);
    assert!(site.drain("jobs").await?.is_empty());
    Ok(())
}

pub async fn a_shutdown_stops_one_server_after_its_running_handler(site: &Site) -> Result<()> {
    let echo = site.connection.rpc("echo").serve(async |request| Result::<_>::Ok(Message::new(request.body())));
    let echo_readiness = echo.readiness();
    let echo = smol::spawn(echo);
    site.send("jobs", &["running", "waiting"]).await?;

    let (begun, beginning) = unbounded();
    let finished = Mutex::new(Vec::new());
    let handler = async |job: Delivery| {
        begun.send(()).await?;
        Timer::after(Duration::from_millis(200)).await;
        finished.lock().unwrap().push(text(&job));
        Ok::<_, Box<dyn Error + Send + Sync>>(())
    };
    site.connection.commands("jobs").serve(handler).until(beginning.recv()).await?;

    assert_eq!(*finished.lock().unwrap(), ["running"]);
    assert_eq!(text(site.take("jobs").await?), "waiting");
    echo_readiness.wait().await?;
    assert_eq!(text(site.connection.rpc("echo").request(Message::new("still here")).await?), "still here");
    drop(echo);
    Ok(())
}

pub async fn a_shutdown_is_heard_while_every_handler_of_requests_is_busy(site: &Site) -> Result<()> {
    let echo = site.connection.rpc("echo").concurrency(1);
    let (begun, beginning) = unbounded();
    let (release, released) = unbounded();
    let server = echo.serve(async |request| {
        begun.send(()).await?;
        released.recv().await?;
        Ok::<_, Box<dyn Error + Send + Sync>>(Message::new(request.body()))
    });
    let readiness = server.readiness();
    let caller = async {
        readiness.wait().await?;
        let release_once_stopping = async {
            while readiness.is_ready() {
                Timer::after(Duration::from_millis(10)).await;
            }
            release.send(()).await.unwrap();
        };
        smol::future::zip(echo.request(Message::new("last")), release_once_stopping).await.0
    };
    let ((), reply) = smol::future::try_zip(server.until(beginning.recv()), caller).await?;
    assert_eq!(text(reply), "last");
    Ok(())
}

pub async fn a_server_that_is_dropped_loses_no_command(site: &Site) -> Result<()> {
    site.send("jobs", &["running", "waiting"]).await?;
    let (begun, beginning) = unbounded();
    let server = site.connection.commands("jobs").serve(async |_| {
        begun.send(()).await.unwrap();
        std::future::pending::<Result<()>>().await
    });
    let interruption = async {
        beginning.recv().await.unwrap();
        Ok(())
    };
    smol::future::or(server, interruption).await?;
    assert_eq!([text(site.take("jobs").await?), text(site.take("jobs").await?)], ["running", "waiting"]);
    Ok(())
}

pub async fn a_shutdown_is_heard_in_the_middle_of_a_backlog(site: &Site) -> Result<()> {
    site.send("jobs", &["job"; 1000]).await?;
    let (begun, beginning) = unbounded();
    let server = site.connection.commands("jobs").serve(async |_| begun.send(()).await);
    server.until(beginning.recv()).await?;
    assert!(beginning.len() < 100, "{} more were handled", beginning.len());
    Ok(())
}
