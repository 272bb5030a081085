//! A consumer that the statistics do not show yet.

mod slow {
    use lagomorph::amqp::{self, Config};
    use lagomorph_tests::live::{self, TestVhost, eventually};
    use rstest::rstest;
    use serde_json::json;

    use crate::status::{Report, clients, queue, status_of};

    #[rstest]
    #[ignore = "needs a broker"]
    fn a_queue_is_not_unconsumed_once_its_consumer_has_come(#[values("classic", "quorum")] kind: &str) {
        let vhost = TestVhost::new("newcomer");
        for name in ["jobs", "left"] {
            queue(&vhost, name, json!({"x-queue-type": kind}), 20);
        }
        let verdicts = || Report::of(&mut status_of(&vhost)).verdicts();
        eventually("the statistics", || {
            (verdicts() == ["queue-unconsumed jobs", "queue-unconsumed left"]).then_some(())
        });

        let watcher = amqp::connect(Config::new(&live::amqp_url()).unwrap().with_vhost(vhost.name())).call().unwrap();
        let jobs = watcher.dead_letters("jobs", lagomorph::dead_letter::DeliveryLimit::Unknown);
        let _worker = clients(&vhost, &["hang:jobs"]);
        eventually("the consumer", || (jobs.consumers().call().unwrap() > 0).then_some(()));
        assert_eq!(verdicts(), ["queue-unconsumed left"]);
    }

    #[rstest]
    #[ignore = "needs a broker"]
    fn nor_once_an_old_connection_has_subscribed(#[values("classic", "quorum")] kind: &str) {
        let vhost = TestVhost::new("old-hand");
        queue(&vhost, "jobs", json!({"x-queue-type": kind}), 20);
        let config = Config::new(&live::amqp_url()).unwrap().with_vhost(vhost.name());
        let connection = amqp::connect(config).call().unwrap();
        let verdicts = || Report::of(&mut status_of(&vhost)).verdicts();
        eventually("the connection's statistics", || vhost.connections().list().call().unwrap().pop());
        eventually("the queue's statistics", || (verdicts() == ["queue-unconsumed jobs"]).then_some(()));

        let _consumer = connection.consume("jobs").call().unwrap();
        assert!(verdicts().is_empty());
    }
}
