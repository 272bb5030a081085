use lagomorph_analysis::*;
use rstest::rstest;
use serde_json::json;

use crate::support::*;

fn setting(topology: &Topology, key: &str) -> Setting {
    Explainer::new(topology).queue("/", "q").unwrap().settings.into_iter().find(|setting| setting.key == key).unwrap()
}

#[rstest]
#[case("queue q x-max-length=5; policy p . 0 max-length=2", "max-length", "2 from policy `p`", "smaller")]
#[case("queue q ttl=1; policy p . 0 message-ttl=2", "message-ttl", "1 from argument `x-message-ttl`", "smaller")]
#[case("queue q; policy p . 0 expires=9; operator o . 0 expires=3", "expires", "3 from operator policy `o`", "smaller")]
#[case(
    "queue q type=quorum x-delivery-limit=-1; policy p . 0 delivery-limit=30",
    "delivery-limit",
    "30 from policy `p`",
    "any limit"
)]
#[case(
    "queue q x-overflow=drop-head; policy p . 0 overflow=reject-publish",
    "overflow",
    "\"drop-head\" from argument `x-overflow`",
    "argument wins"
)]
#[case(
    "queue q type=quorum x-overflow=drop-head; policy p . 0 overflow=reject-publish",
    "overflow",
    "\"reject-publish\" from policy `p`",
    "policy wins"
)]
#[case(
    "queue q type=stream x-max-length-bytes=1; policy p . 0 max-length-bytes=2",
    "max-length-bytes",
    "2 from policy `p`",
    "policy wins"
)]
#[case(
    "queue q; policy p . 0 max-length=1; policy r . 1 max-length=2",
    "max-length",
    "2 from policy `r`",
    "priority 1 against 0"
)]
#[case(
    "queue q; policy p . 0 max-length=1; policy r . 1 max-length=2 max-age=1D",
    "max-length",
    "1 from policy `p`",
    "does not support `max-age`"
)]
fn names_the_winner_and_why_the_other_lost(
    #[case] sketch: &str,
    #[case] key: &str,
    #[case] winner: &str,
    #[case] why: &str,
) {
    let Setting { value, set_by, losers, .. } = setting(&topology(sketch), key);
    assert_eq!(format!("{} from {}", value.unwrap(), set_by.unwrap()), winner);
    assert!(losers.len() == 1 && losers[0].why.contains(why), "{losers:?}");
}

#[rstest]
#[case::tie("queue q; policy a . 0 max-length=1; policy b . 0 max-length=2", None)]
#[case::bad_pattern("queue q; policy a . 0 max-length=1; policy b (*COMMIT)q( 1 max-length=2", None)]
#[case::tie_that_agrees("queue q; policy a . 0 max-length=1; policy b . 0 max-length=1 expires=5", Some(1))]
#[case::tie_that_loses("queue q x-max-length=0; policy a . 0 max-length=1; policy b . 0 max-length=2", Some(0))]
fn doubt_is_unknown_and_never_no_match(#[case] sketch: &str, #[case] value: Option<u64>) {
    let setting = setting(&topology(sketch), "max-length");
    assert_eq!((setting.known, setting.value), (value.is_some(), value.map(Into::into)));
}

#[rstest]
#[case(json!("b"), true, Some(2))]
#[case(json!(null), true, None)]
#[case(json!("newer"), false, None)]
fn a_reported_policy_beats_the_patterns(
    #[case] reported: serde_json::Value,
    #[case] known: bool,
    #[case] value: Option<u64>,
) {
    let definitions = crate::sketch::definitions("queue q; policy a . 9 max-length=1; policy b . 0 max-length=2");
    let listing = json!({"page_count": 1, "items": [{"vhost": "/", "name": "q", "policy": reported}]});
    let topology = Loader::new().load([definitions, listing].map(|json| Source::text("s", json.to_string()))).unwrap();
    let setting = setting(&topology, "max-length");
    assert_eq!((setting.known, setting.value), (known, value.map(Into::into)));
    assert!(Explainer::new(&topology).queue("/", "q").unwrap().policy.reported);
}

#[test]
fn keys_are_followed_through_every_hop() {
    let topology = topology(
        "topic in alternate-exchange=rest; topic rest internal; queue other; queue first ttl=1 dlx=dlx; topic dlx internal; queue q
         bind in other a.b; bind rest first a.*; bind dlx q *.b; bind dlx q *.c",
    );
    let explainer = Explainer::new(&topology);
    let keys = explainer.queue("/", "q").unwrap().keys();
    assert_eq!(["a.c", "q", "a.b", "z.c"].map(|key| keys.contains(key)), [true, true, false, false]);
    let dead_letters = explainer.queue("/", "first").unwrap().dead_letters.unwrap();
    assert_eq!((&*dead_letters.reach[0].name, dead_letters.lost_key.as_deref()), ("q", Some("a.x")));
}
