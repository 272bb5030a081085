//! Awkward names and keys, from a fixed seed.

use std::collections::BTreeSet;

use lagomorph::Error;
use lagomorph::api::{Binding, ExchangeDefinition, ExchangeType, NewQueue, Vhost};
use lagomorph::error::ApiErrorKind::{Conflict, NotFound, PreconditionFailed};
use lagomorph_tests::live::TestVhost;

const PIECES: [&str; 24] = [
    "a", ".", "..", "/", "%", "%2F", "%2e", "+", " ", "#", "?", "\\", "\t", "\0", "\n", "~", "é", "日本", "🐇", "&",
    "null", "contents", ":", "\"",
];

fn awkward(count: usize) -> BTreeSet<String> {
    let mut rng = fastrand::Rng::with_seed(4);
    let random = (0..count).map(|_| (0..rng.usize(2..5)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect());
    PIECES.map(String::from).into_iter().chain(["x".repeat(255)]).chain(random).collect()
}

#[test]
#[ignore = "needs a broker"]
fn a_name_reaches_its_own_object_or_is_refused() {
    let vhost = TestVhost::new("names");
    let (queues, exchanges) = (vhost.queues(), vhost.exchanges());
    let mut made = BTreeSet::new();
    for name in awkward(60) {
        let outcomes = [
            queues.declare(NewQueue::classic(&name)),
            exchanges.declare(ExchangeDefinition::new(&name, ExchangeType::Direct)),
        ];
        match outcomes.map(lagomorph::Call::call) {
            [Ok(()), Ok(())] => _ = made.insert(name),
            [Err(Error::InvalidInput(_)), Err(Error::InvalidInput(_))] => {
                assert!(name.contains('\n') || name == "." || name == "..", "{name:?}");
                assert!(matches!(queues.purge(&name).call(), Err(Error::InvalidInput(_))));
            }
            other => panic!("{name:?}: {other:?}"),
        }
    }
    assert!(made.len() > 60);
    while let Some(name) = made.pop_first() {
        assert_eq!(
            (&queues.get(&name).call().unwrap().name, &exchanges.get(&name).call().unwrap().name),
            (&name, &name)
        );
        queues.purge(&name).call().unwrap();
        queues.delete(&name).call().unwrap();
        exchanges.delete(&name).call().unwrap();
        let left = queues.list().disable_stats().call().unwrap().into_iter().map(|queue| queue.name);
        assert_eq!(left.collect::<BTreeSet<_>>(), made, "after {name:?}");
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_key_reaches_its_own_binding() {
    let vhost = TestVhost::new("keys");
    let (bindings, mut keys) = (vhost.bindings(), awkward(60));
    vhost.exchanges().declare(ExchangeDefinition::new("x/y", ExchangeType::Direct)).call().unwrap();
    vhost.queues().declare(NewQueue::classic("q+r")).call().unwrap();
    let binding = |key: &str| Binding::to_queue("x/y", "q+r").routing_key(key);
    keys.iter().for_each(|key| bindings.declare(&binding(key)).call().unwrap());
    assert_eq!(vhost.exchanges().delete_if_unused("x/y").call().unwrap_err().api_kind(), Some(PreconditionFailed));
    for listed in bindings.list_from_exchange("x/y").call().unwrap() {
        assert_eq!(bindings.get(&listed).call().unwrap(), listed);
    }
    while let Some(key) = keys.pop_first() {
        bindings.delete(&binding(&key)).call().unwrap();
        let left = bindings.list_to_queue("q+r").call().unwrap().into_iter().map(|binding| binding.routing_key);
        assert_eq!(left.collect::<BTreeSet<_>>(), keys, "after {key:?}");
    }
    assert!(bindings.delete(&binding("gone")).call().unwrap_err().is_not_found());
    bindings.declare(&Binding::to_exchange("amq.fanout", "x/y")).call().unwrap();
    assert_eq!(bindings.list_to_exchange("x/y").call().unwrap()[0].source, "amq.fanout");
    assert!(bindings.list_all_vhosts().call().unwrap().iter().any(|binding| binding.destination == "x/y"));
    vhost.exchanges().delete_if_unused("x/y").call().unwrap();
}

#[test]
#[ignore = "needs a broker"]
fn a_vhost_whose_name_is_not_ascii_exports() {
    let plain = TestVhost::new("export");
    let other = plain.vhost(format!("{}-日本", plain.name()));
    other.vhosts().put(&Vhost::new(other.vhost_name())).call().unwrap();
    let declared = [&plain, &other].map(|client| client.queues().declare(NewQueue::classic("q")).call());
    let exported = other.export_vhost_definitions().call();
    other.vhosts().delete(other.vhost_name()).call().unwrap();
    assert!(declared.iter().all(Result::is_ok));
    assert_eq!(exported.unwrap().queues, plain.export_vhost_definitions().call().unwrap().queues);
}

#[test]
#[ignore = "needs a broker"]
fn a_refusal_keeps_its_kind_when_the_name_is_not_ascii() {
    let vhost = TestVhost::new("refusals");
    let (queue, exchange) = (|| NewQueue::classic("é"), |kind| ExchangeDefinition::new("日本", kind));
    vhost.queues().declare(queue().max_length(1)).call().unwrap();
    vhost.exchanges().declare(exchange(ExchangeType::Topic)).call().unwrap();
    for (call, kind, named) in [
        (vhost.queues().declare(queue()), Conflict, "x-max-length"),
        (vhost.queues().declare(queue().max_length(1).auto_delete()), Conflict, "auto_delete"),
        (vhost.exchanges().declare(exchange(ExchangeType::Direct)), Conflict, "type"),
        (vhost.bindings().declare(&Binding::to_queue("日本", "ü")), NotFound, "queue"),
        (vhost.bindings().declare(&Binding::to_queue("ü", "é")), NotFound, "exchange"),
        (vhost.bindings().declare(&Binding::to_exchange("日本", "é")), NotFound, "exchange"),
    ] {
        let error = call.call().unwrap_err();
        assert!(error.api_kind() == Some(kind) && error.to_string().contains(named), "{error}");
    }
    let invalid = vhost.queues().declare(NewQueue::classic("ö").argument("x-max-length", "many")).call().unwrap_err();
    assert_ne!(invalid.api_kind(), Some(Conflict), "{invalid}");
}
