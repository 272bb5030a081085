//! A dry run fails where the replay does, and for the same reason.

use rstest::rstest;

use super::*;

/// Everything that a dry run and then a replay report, which must be the same.
fn same_outcome(letters: &amqp::DeadLetters, to: Option<&str>) -> String {
    let [foreseen, real] = [true, false].map(|is_dry_run| {
        let mut replay = letters.replay().dry_run(is_dry_run);
        if let Some(queue) = to {
            replay = replay.to(queue);
        }
        match replay.run(|_| ()).call() {
            Ok(outcome) => {
                let left: u64 = outcome.left.iter().map(|left| left.count).sum();
                let failure = outcome.failure.and_then(|failure| failure.amqp_kind());
                format!("{:?}, {} rekeyed, {left} left, {failure:?}", outcome.replayed, outcome.rekeyed)
            }
            Err(error) => format!("{:?}", error.amqp_kind()),
        }
    });
    assert_eq!(foreseen, real);
    real
}

fn shop_with_one_from_billing() -> Shop {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    shop.amqp.publish(&Exchange::fanout("events"), "paid", Message::new("one")).call().unwrap();
    shop.reject("billing");
    shop.await_depth("dead", 1);
    shop
}

#[rstest]
#[case::all([".*", ".*", ".*"], r#"{"billing": 1}, 0 rekeyed, 0 left, None"#)]
#[case::no_write([".*", "^$", ".*"], "{}, 0 rekeyed, 0 left, Some(AccessRefused)")]
#[case::no_default_exchange([".*", "lagomorph|billing", ".*"], "{}, 0 rekeyed, 0 left, Some(AccessRefused)")]
#[case::only_default_exchange([".*", r"amq\.default", ".*"], r#"{"billing": 1}, 1 rekeyed, 0 left, None"#)]
#[case::no_configure(["dead|billing", ".*", ".*"], r#"{"billing": 1}, 1 rekeyed, 0 left, None"#)]
#[case::no_read([".*", ".*", "^$"], "Some(AccessRefused)")]
#[ignore = "needs a broker"]
fn for_each_set_of_rights(#[case] rights: [&str; 3], #[case] outcome: &str) {
    let shop = shop_with_one_from_billing();
    let (_user, theirs) = shop.user(rights);
    let reported = same_outcome(&theirs.dead_letters("dead", shop.survey()), None);
    assert!(reported.ends_with(outcome), "{reported}");
}

#[test]
#[ignore = "needs a broker"]
fn for_a_queue_that_is_gone() {
    let shop = shop_with_one_from_billing();
    let surveyed_before = shop.amqp.dead_letters("dead", shop.survey());
    shop.http.queues().delete("billing").call().unwrap();
    for letters in [surveyed_before, shop.amqp.dead_letters("dead", shop.survey())] {
        assert_eq!(same_outcome(&letters, None), "{}, 0 rekeyed, 1 left, None");
        assert_eq!(same_outcome(&letters, Some("billing")), "Some(NotFound)");
    }
}

#[test]
#[ignore = "needs a broker"]
fn for_headers_that_leave_no_room_in_their_frame() {
    const FRAME: usize = 128 << 10;
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    let message = Message::new("one").with_header("filler", "x".repeat(FRAME - 60));
    shop.amqp.publish(&Exchange::new(""), "dead", &message).call().unwrap();
    let letters = shop.amqp.dead_letters("dead", shop.survey());
    assert_eq!(same_outcome(&letters, Some("billing")), "{}, 0 rekeyed, 1 left, None");
}
