//! Workers that end, in every way, on a queue that destroys what is returned too often.

use std::collections::BTreeSet;
use std::sync::Mutex;

use lagomorph::amqp::{Commands, Message};
use lagomorph::api::{AfterFetch, Policy};
use rstest::rstest;

use super::*;
use crate::cable::Cable;

const COMMANDS: u32 = 30;

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Closed,
    Dropped,
    Killed,
}

/// A quorum queue of numbered commands. Its workers are told neither its type nor its limit.
struct Jobs {
    shop: Shop,
    cable: Cable,
    begun: Mutex<Vec<u32>>,
}

impl Jobs {
    fn new(delivery_limit: Option<u32>) -> Self {
        let shop = Shop::new();
        if let Some(limit) = delivery_limit {
            shop.http.policies().put(&Policy::new("limit", "^jobs$").set("delivery-limit", limit)).call().unwrap();
        }
        let batch: Vec<_> = (0..COMMANDS).map(|number| Message::json(&number).unwrap()).collect();
        shop.amqp.commands(Queue::quorum("jobs")).send_all(&batch).call().unwrap();
        Self { cable: Cable::to(&shop.url()), shop, begun: Mutex::default() }
    }

    /// Runs a worker that ends in the middle of its first handler. Only a close lets that handler finish.
    fn work_once(&self, ending: Ending, configure: impl Fn(Commands) -> Commands) {
        let amqp = self.cable.connect("");
        let commands = configure(amqp.commands("jobs"));
        let (sender, has_begun) = smol::channel::unbounded();
        let handler = |command: Delivery| {
            let sender = sender.clone();
            async move {
                self.begun.lock().unwrap().push(command.parse()?);
                sender.send(()).await.unwrap();
                smol::Timer::after(if ending == Ending::Closed { Duration::from_millis(20) } else { PATIENCE }).await;
                Ok::<_, lagomorph::Error>(())
            }
        };
        let server = commands.serve(handler);
        if ending == Ending::Closed {
            let close = async { has_begun.recv().await.map(|()| amqp.close()).unwrap().await };
            smol::block_on(smol::future::try_zip(server, close)).unwrap();
        } else {
            let end = async {
                has_begun.recv().await.unwrap();
                // A handler that has run for a while has given the queue time to send more.
                smol::Timer::after(Duration::from_millis(100)).await;
                if ending == Ending::Killed {
                    self.cable.cut();
                }
                Ok(())
            };
            smol::block_on(smol::future::or(server, end)).unwrap();
        }
        self.await_no_worker();
    }

    /// A quorum queue lists a consumer until it has taken back what that held.
    fn await_no_worker(&self) {
        let url = self.shop.url();
        let probe = lapin::Connection::connect(&url, Default::default());
        let channel = smol::block_on(async { probe.await?.create_channel().await }).unwrap();
        let passive = lapin::options::QueueDeclareOptions { passive: true, ..Default::default() };
        let declare = || smol::block_on(channel.queue_declare("jobs".into(), passive, Default::default())).unwrap();
        eventually("the worker to go", || (declare().consumer_count() == 0).then_some(()));
    }

    /// Empties the queue. Every command must be there, or have been begun.
    fn assert_none_destroyed_unbegun(&self) -> Vec<u32> {
        let queue = Queue::new("jobs").no_ack();
        let fetch = || self.shop.amqp.fetch(&queue, &[]).call().unwrap().accepted();
        let left: Vec<u32> = std::iter::from_fn(fetch).map(|command| command.parse().unwrap()).collect();
        let seen = BTreeSet::from_iter(self.begun.lock().unwrap().iter().chain(&left).copied());
        assert_eq!(seen, BTreeSet::from_iter(0..COMMANDS));
        left
    }
}

#[test]
#[ignore = "needs a broker"]
fn workers_that_close_leave_the_other_commands_in_order() {
    let jobs = Jobs::new(Some(1));
    (0..4).for_each(|_| jobs.work_once(Ending::Closed, |commands| commands));
    let left = jobs.assert_none_destroyed_unbegun();
    assert_eq!([jobs.begun.into_inner().unwrap(), left].concat(), Vec::from_iter(0..COMMANDS));
}

#[rstest]
#[case::dropped(Ending::Dropped, None)]
#[case::killed(Ending::Killed, None)]
#[case::closed_with_a_prefetch(Ending::Closed, Some(32))]
#[case::killed_with_a_prefetch(Ending::Killed, Some(32))]
#[ignore = "needs a broker"]
fn workers_that_end_destroy_no_command_that_they_never_began(#[case] ending: Ending, #[case] prefetch: Option<u16>) {
    let jobs = Jobs::new(Some(2));
    for _ in 0..4 {
        jobs.work_once(ending, |commands| prefetch.into_iter().fold(commands, Commands::prefetch));
    }
    jobs.assert_none_destroyed_unbegun();
}

#[test]
#[ignore = "needs a broker"]
fn closing_leaves_the_commands_that_a_queue_with_no_ack_has_not_handed_out() {
    let shop = Shop::new();
    let commands = shop.amqp.commands(Queue::new("jobs").no_ack());
    commands.send_all(&["a", "b", "c"].map(Message::new)).call().unwrap();
    let (sender, has_begun) = std::sync::mpsc::channel();
    let handler = amqp::blocking(move |_| sender.send(()).map(|()| std::thread::sleep(Duration::from_secs(1))));
    shop.serving(commands.serve(handler), || has_begun.recv().unwrap());
    Shop { amqp: connect(&shop.http), ..shop }.await_depth("jobs", 2);
}

#[test]
#[ignore = "needs a broker"]
fn a_fetch_does_not_wear_out_a_message_that_it_does_not_accept() {
    let shop = Shop::new();
    let queue = Queue::quorum("jobs").argument("x-delivery-limit", 1);
    shop.amqp.commands(&queue).send(Message::json(&1).unwrap()).call().unwrap();
    for _ in 0..5 {
        shop.await_depth("jobs", 1);
        assert!(shop.amqp.fetch(&queue, &["text/plain"]).call().unwrap().accepted().is_none());
        let over_http = shop.http.declarations().fetch(&queue, AfterFetch::Remove, &["text/plain"]).call();
        assert!(over_http.unwrap_err().to_string().contains("delivery limit"));
    }
    assert_eq!(text(&shop.take("jobs")), "1");
}

mod slow {
    use super::*;

    #[rstest]
    #[ignore = "needs a broker"]
    fn the_default_limit_outlasts_any_number_of_workers(#[values(Ending::Closed, Ending::Killed)] ending: Ending) {
        let jobs = Jobs::new(None);
        (0..22).for_each(|_| jobs.work_once(ending, |commands| commands));
        jobs.assert_none_destroyed_unbegun();
    }

    /// The close comes a little later each time, so it meets each step of starting and of handing over a command.
    #[test]
    #[ignore = "needs a broker"]
    fn a_close_at_any_moment_returns_no_command() {
        let jobs = Jobs::new(Some(0));
        for delay in 0..25 {
            let amqp = jobs.cable.connect("");
            let handler = |command: Delivery| {
                let number = command.parse().map(|number| jobs.begun.lock().unwrap().push(number));
                async {
                    smol::Timer::after(Duration::from_millis(10)).await;
                    number
                }
            };
            let close = async {
                smol::Timer::after(Duration::from_millis(delay)).await;
                amqp.close().await
            };
            smol::block_on(smol::future::try_zip(amqp.commands("jobs").serve(handler), close)).unwrap();
        }
        jobs.await_no_worker();
        jobs.assert_none_destroyed_unbegun();
    }
}
