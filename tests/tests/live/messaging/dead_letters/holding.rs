//! Holding messages that a filter passes over for longer than the consumer timeout.

mod slow {
    use lagomorph::amqp::Discarded;
    use lagomorph::api::Policy;
    use lagomorph::dead_letter::Filter;
    use rstest::rstest;

    use super::super::*;

    /// More than one channel holds of a quorum queue.
    const MESSAGES: u64 = 4000;
    /// A channel looks at its timeout once a minute.
    const PAST_THE_CHECK: Duration = Duration::from_secs(65);

    fn filled(dead: Queue) -> Shop {
        let shop = Shop::with_dead_letters(dead);
        shop.fill("dead", MESSAGES);
        shop
    }

    /// Discards the last ten, after a long pause with most of the others held.
    fn discard_slowly(shop: &Shop, connection: &Connection) -> Discarded {
        let mut filter = Filter::default();
        filter.body = Some("^399.$".parse().unwrap());
        let mut pause = Some(PAST_THE_CHECK);
        let dawdle = |so_far: &Discarded| {
            if let Some(pause) = pause.take_if(|_| so_far.summary.fetched > 3600) {
                std::thread::sleep(pause);
            }
        };
        connection.dead_letters("dead", shop.survey()).filter(filter).discard(dawdle).call().unwrap()
    }

    fn outlasts_the_timeout(shop: &Shop) {
        let outcome = discard_slowly(shop, &shop.amqp);
        assert!(outcome.failure.is_none() && outcome.summary.seen == 10, "{outcome:?}");
        let rest = shop.amqp.dead_letters("dead", shop.survey()).peek().call().unwrap();
        assert_eq!(numbers(&rest.messages), Vec::from_iter(0..MESSAGES - 10));
        let queues = || shop.http.queues().list().name_contains("lagomorph").disable_stats().call().unwrap();
        eventually("the private queue to go", || queues().is_empty().then_some(()));
    }

    #[rstest]
    #[ignore = "needs a broker"]
    fn what_many_channels_hold_goes_back_in_order(#[values(Queue::new("dead"), Queue::quorum("dead"))] dead: Queue) {
        let shop = Shop::with_dead_letters(dead);
        shop.fill("dead", 10_000);
        assert_eq!(shop.json("discard --queue dead --body [13579]$ --yes", 0)["discarded"], 5000);
        let rest = shop.amqp.dead_letters("dead", shop.survey()).peek().call().unwrap();
        assert_eq!(numbers(&rest.messages), Vec::from_iter((0..10_000).step_by(2)));
    }

    /// The cases run side by side, since each takes over a minute.
    #[test]
    #[ignore = "needs a broker"]
    fn a_run_outlasts_the_consumer_timeout_or_says_what_that_takes() {
        let impatient = |dead: Queue| filled(dead.argument("x-consumer-timeout", 2000));
        std::thread::scope(|scope| {
            scope.spawn(|| outlasts_the_timeout(&impatient(Queue::new("dead"))));
            scope.spawn(|| outlasts_the_timeout(&impatient(Queue::quorum("dead"))));
            scope.spawn(|| {
                let shop = filled(Queue::quorum("dead"));
                shop.http.policies().put(&Policy::new("all", ".*").set("consumer-timeout", 2000)).call().unwrap();
                outlasts_the_timeout(&shop);
            });
            scope.spawn(|| {
                let shop = impatient(Queue::new("dead"));
                let (_user, reader) = shop.user(["", "", ".*"]);
                let failure = discard_slowly(&shop, &reader).failure.unwrap().to_string();
                assert!(failure.contains("consumer timeout") && failure.contains("lagomorph.renew.*"), "{failure}");
                shop.await_depth("dead", MESSAGES);
            });
        });
    }
}
