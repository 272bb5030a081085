use lagomorph::Error;
use lagomorph::api::{NewQueue, NewSuperStream};
use lagomorph_tests::live::TestVhost;

use super::wire::Wire;
use super::{assert_bad_request, listed, since};

#[test]
#[ignore = "needs a broker"]
fn a_stream_client_is_seen_from_every_side() {
    let vhost = TestVhost::new("streams");
    for name in ["s", "idle"] {
        vhost.queues().declare(NewQueue::stream(name)).call().unwrap();
    }
    let (streams, mut wire) = (vhost.streams(), Wire::stream(vhost.name()));
    wire.publish("s", 3, "writer", 41);
    wire.subscribe("s", 5);
    wire.store_offset("s", "reader", 0);

    let name = listed("the connection", || streams.connections().call(), |_| true).name;
    assert!(streams.connections_all_vhosts().call().unwrap().iter().any(|one| one.name == name));
    assert_eq!(streams.connection(&name).call().unwrap().protocol.as_deref(), Some("stream"));

    let publisher = listed("the publisher", || streams.publishers().call(), |one| one.confirmed == Some(1));
    assert_eq!((publisher.id, publisher.reference.as_deref(), &*publisher.stream.name), (3, Some("writer"), "s"));
    assert_eq!(publisher.connection.unwrap().name.as_ref(), Some(&name));
    for list in [streams.publishers_all_vhosts(), streams.publishers_to("s"), streams.publishers_of_connection(&name)] {
        assert!(list.call().unwrap().iter().any(|one| one.id == 3 && one.stream == publisher.stream));
    }
    assert_eq!(streams.publishers_to("idle").call().unwrap(), []);

    let consumer = listed("the consumer", || streams.consumers().call(), |one| one.consumed == Some(1));
    assert_eq!((consumer.id, &*consumer.stream.name, consumer.credits), (5, "s", Some(9)));
    for list in [streams.consumers_all_vhosts(), streams.consumers_of_connection(&name)] {
        assert!(list.call().unwrap().iter().any(|one| one.id == 5 && one.stream == consumer.stream));
    }
    listed("it among all consumers", || vhost.consumers().list().call(), |one| one.queue == consumer.stream);

    let tracking = streams.tracking("s").call().unwrap();
    assert_eq!((tracking.offsets["reader"], tracking.writers["writer"]), (0, 41));

    streams.close_connection(&name, "done").call().unwrap();
    wire.expect_end();
}

#[test]
#[ignore = "needs a broker"]
fn a_super_stream_is_created_once() {
    let vhost = TestVhost::new("super");
    let create = |stream: &NewSuperStream| vhost.streams().create_super_stream(stream).call();
    for key in ["a,b", " a", ""] {
        assert!(matches!(create(&NewSuperStream::with_keys("bad", [key])), Err(Error::InvalidInput(_))));
    }
    let numbered = NewSuperStream::with_partitions("n", 2).argument("max-length-bytes", 1_000_000);
    if since((4, 0), create(&numbered)).is_none() {
        return;
    }
    assert_bad_request(create(&numbered));
    create(&NewSuperStream::with_keys("k", ["eu", "us"])).unwrap();
    let mut names: Vec<_> = vhost.queues().list().call().unwrap().into_iter().map(|queue| queue.name).collect();
    names.sort();
    assert_eq!(names, ["k-eu", "k-us", "n-0", "n-1"]);
    let arguments = vhost.queues().get("n-0").call().unwrap().arguments;
    assert_eq!(arguments.get("x-max-length-bytes"), Some(&1_000_000.into()), "{arguments:?}");
}
