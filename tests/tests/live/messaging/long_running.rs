//! One connection over a long life: channel ids that come round again, limits, silence and outages.

use std::collections::BTreeSet;
use std::io::Write;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, mpsc};

use futures_util::future::join_all;
use lagomorph::Operation;
use lagomorph::amqp::{Message, blocking};
use lagomorph::api::VhostLimit;
use rstest::rstest;

use super::*;
use crate::cable::Cable;

#[rstest]
#[ignore = "needs a broker"]
fn a_refusal_does_not_outlive_its_channel(#[values(1, 16)] channel_max: u16) {
    let shop = Shop::new();
    let cable = Cable::to(&shop.url());
    let amqp = cable.connect(&format!("?channel_max={channel_max}"));
    for number in 0..20 {
        // Each first send asks for a queue that is not there, which closes a channel.
        let queue = Queue::new(format!("jobs{number}"));
        amqp.commands(&queue).send(Message::new("a")).call().unwrap();
        assert_eq!(amqp.purge(&queue).call().unwrap(), 1);
    }
    assert_eq!(cable.connections(), 1);
}

#[test]
#[ignore = "needs a broker"]
fn callers_take_turns_when_there_are_more_of_them_than_channel_ids() {
    let shop = Shop::new();
    let amqp = Cable::to(&shop.url()).connect("?channel_max=4");
    let queue = shop.declared(Queue::new("jobs"));
    let commands = amqp.commands(&queue);
    let round_trip = || async {
        commands.send(Message::new("a")).await?;
        amqp.fetch(&queue, &[]).await?.accepted().unwrap().ack().await
    };
    smol::block_on(join_all((0..100).map(|_| round_trip()))).into_iter().for_each(Result::unwrap);
    shop.await_depth("jobs", 0);
}

#[test]
#[ignore = "needs a broker"]
fn a_body_of_many_frames_arrives_whole() {
    let shop = Shop::new();
    let amqp = Cable::to(&shop.url()).connect("?frame_max=8192");
    let batch = [0, 8184, 8185, 3 << 20].map(|size| Message::new(Vec::from_iter((0..size).map(|at| (at % 251) as u8))));
    amqp.commands("jobs").send_all(&batch).call().unwrap();
    for sent in batch {
        assert!(shop.take("jobs").body() == sent.body());
    }
}

#[rstest]
#[ignore = "needs a broker"]
fn consumers_come_back_once_a_connection_limit_is_lifted(#[values("user", "vhost")] limited: &str) {
    let shop = Shop::new();
    let cable = Cable::to(&shop.url());
    let (user, _) = shop.user([".*"; 3]);
    let amqp = amqp::connect(cable.config("").with_login(&user.name, user.password.as_str())).call().unwrap();
    let shop = Shop { amqp, ..shop };
    let set_limit = |connections: u64| match limited {
        "vhost" => shop.http.vhost_limits().set(VhostLimit::MaxConnections, connections).call().unwrap(),
        _ => {
            let limit = Operation::put(["user-limits", &user.name, "max-connections"]);
            shop.http.raw(limit.json(serde_json::json!({ "value": connections }))).call().map(drop).unwrap()
        }
    };
    let news = shop.amqp.pub_sub("news");
    let subscription = news.subscribe().call().unwrap();
    let commands = shop.amqp.commands("jobs");
    let (sender, handled) = mpsc::channel();
    shop.serving(commands.serve(blocking(move |command| sender.send(text(&command)))), || {
        set_limit(0);
        cable.cut();
        eventually("some refused attempts", || (cable.connections() > 4).then_some(()));
        set_limit(100);
        commands.send(Message::new("a")).call().unwrap();
        assert_eq!(handled.recv_timeout(PATIENCE).unwrap(), "a");
        eventually("the subscription", || {
            news.publish(Message::new("b")).call().unwrap();
            subscription.receive().timeout(Duration::from_millis(100)).call().ok()?
        });
    });
}

#[test]
fn a_port_that_speaks_something_else_is_named_as_such() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = Config::new(&format!("amqp://{}", listener.local_addr().unwrap())).unwrap();
    let server = std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        client.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
        client
    });
    assert_eq!(kind(amqp::connect(config)), AmqpErrorKind::Protocol);
    server.join().unwrap();
}

#[test]
#[ignore = "needs a broker"]
fn a_server_outlasts_an_outage_that_begins_as_it_first_subscribes() {
    let shop = Shop::new();
    shop.amqp.commands("jobs").send(Message::new("1")).call().unwrap();
    let cable = Cable::to(&shop.url());
    let timeout = Duration::from_millis(500);
    let amqp = amqp::connect(cable.config("").with_timeout(timeout)).call().unwrap();
    // The connection still looks open, so the server begins to subscribe.
    cable.silence();
    let server = amqp.commands("jobs").serve(async |job| job.parse::<u32>().map(drop));
    serving(&amqp, server, || {
        std::thread::sleep(timeout / 5);
        cable.outage(|| std::thread::sleep(timeout * 2));
        shop.await_depth("jobs", 0);
    });
}

mod slow {
    use super::*;

    /// Only a throwaway broker may be given an alarm.
    mod restart {
        use super::*;

        fn set_memory_limit(fraction: &str) {
            let node = live::variable("LAGOMORPH_TEST_NODE_DIR");
            live::ctl(node.as_ref(), &["set_vm_memory_high_watermark", fraction]);
        }

        #[test]
        #[ignore = "needs a broker"]
        fn messages_can_be_discarded_during_an_alarm() {
            let shop = Shop::new();
            for queue in [Queue::new("classic"), Queue::quorum("quorum")] {
                shop.amqp.commands(queue).send_all(&["a", "b", "a"].map(Message::new)).call().unwrap();
            }
            set_memory_limit("0");
            let lines = ["discard --queue classic --body a --yes", "discard --queue quorum --yes"];
            let outputs = lines.map(|line| shop.messages(line).output().unwrap());
            set_memory_limit("0.6");
            assert!(outputs.iter().all(|output| output.status.success()), "{outputs:?}");
            shop.await_depth("classic", 1);
            shop.await_depth("quorum", 0);
        }

        #[test]
        #[ignore = "needs a broker"]
        fn an_alarm_is_named_and_the_connection_outlives_it() {
            let shop = Shop::new();
            let cable = Cable::to(&shop.url());
            let amqp = amqp::connect(cable.config("").with_timeout(Duration::from_secs(3))).call().unwrap();
            let commands = amqp.commands("jobs");
            let send = || commands.send(Message::new("a")).call();
            send().unwrap();
            set_memory_limit("0");
            let held_up = (0..1000).find_map(|_| send().err());
            set_memory_limit("0.6");
            let error = held_up.unwrap();
            assert!(matches!(error, lagomorph::Error::OutcomeUnknown(_)), "{error}");
            assert!(error.to_string().contains("alarm"), "{error}");
            eventually("the alarm to clear", || send().ok());
            assert_eq!(cable.connections(), 1);
        }
    }

    #[test]
    #[ignore = "needs a broker"]
    fn heartbeats_keep_an_idle_connection_and_find_a_dead_one() {
        let shop = Shop::new();
        let cable = Cable::to(&shop.url());
        let amqp = cable.connect("?heartbeat=2");
        let subscription = amqp.pub_sub("news").subscribe().call().unwrap();
        assert_eq!(kind(subscription.receive().timeout(Duration::from_secs(9))), AmqpErrorKind::Timeout);
        assert_eq!(cable.connections(), 1);
        cable.silence();
        eventually("a new connection", || (cable.connections() == 2).then_some(()));
    }

    /// Between two outages, the connection opens more than ten times as many channels as it has ids.
    #[test]
    #[ignore = "needs a broker"]
    fn a_connection_soaks_through_its_channel_ids_with_refusals_and_outages() {
        const CHANNEL_IDS: u32 = 16;
        const ROUNDS_BETWEEN_OUTAGES: u32 = 4 * CHANNEL_IDS;
        const OUTAGES: u32 = 4;
        let shop = Shop::new();
        let cable = Cable::to(&shop.url());
        let shop = Shop { amqp: cable.connect(&format!("?channel_max={CHANNEL_IDS}")), ..shop };
        let amqp = &shop.amqp;
        let commands = amqp.commands(Queue::quorum("jobs"));
        let echo = amqp.rpc_on(Queue::new("echo"));
        let spare = shop.declared(Queue::new("spare"));
        // RabbitMQ 3.13 can refuse a publish to a quorum queue that another channel is still declaring.
        shop.declare(Queue::quorum("jobs"));
        shop.declare("echo");

        let handled = Arc::new(Mutex::new(BTreeSet::new()));
        let record = handled.clone();
        let worker = blocking(move |command| command.parse::<u32>().map(|id| _ = record.lock().unwrap().insert(id)));
        let round = |number: u32| {
            // The three channels that end here are closed by two refusals and by a drop.
            assert_eq!(kind(amqp.purge(&Queue::new("absent"))), AmqpErrorKind::NotFound);
            assert_eq!(kind(amqp.declare_queue(&spare.clone().max_length(1))), AmqpErrorKind::Conflict);
            assert!(amqp.fetch(&spare, &[]).call().unwrap().accepted().is_none());
            let message = Message::json(&number).unwrap();
            commands.send(&message).call().unwrap();
            assert_eq!(echo.request(&message).call().unwrap().body(), message.body());
        };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                echo.serve(blocking(|request| Ok::<_, String>(Message::new(request.body())))).call().unwrap()
            });
            shop.serving(commands.serve(worker), || {
                for stretch in 0..=OUTAGES {
                    (0..ROUNDS_BETWEEN_OUTAGES).for_each(|number| round(stretch * ROUNDS_BETWEEN_OUTAGES + number));
                    assert_eq!(cable.connections(), stretch as usize + 1);
                    if stretch < OUTAGES {
                        cable.cut();
                        eventually("a new connection", || (cable.connections() > stretch as usize + 1).then_some(()));
                    }
                }
                let all = BTreeSet::from_iter(0..(OUTAGES + 1) * ROUNDS_BETWEEN_OUTAGES);
                eventually("every command", || (*handled.lock().unwrap() == all).then_some(()));
            });
        });
    }
}
