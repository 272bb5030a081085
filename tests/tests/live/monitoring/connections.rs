use futures_lite::future::block_on;
use lagomorph::Operation;
use lagomorph::api::{NewQueue, Permission};
use lagomorph_tests::live::{self, TestUser, TestVhost};
use lapin::{Connection, ConnectionProperties};
use serde_json::json;

use super::wire::Wire;
use super::{assert_bad_request, listed, since};

fn connect(vhost: &TestVhost, user: &TestUser) -> Connection {
    vhost.permissions().put(&Permission::unrestricted(&user.name)).call().unwrap();
    let url = live::amqp_url();
    let address = url.rsplit_once('@').unwrap().1;
    let url = format!("amqp://{}:{}@{address}/{}", user.name, user.password, vhost.name());
    block_on(Connection::connect(&url, ConnectionProperties::default().with_connection_name("billing".into()))).unwrap()
}

fn await_close(connection: &Connection) {
    live::eventually("the client to be closed", || (!connection.status().connected()).then_some(()));
}

#[test]
#[ignore = "needs a broker"]
fn a_consumer_leads_to_its_channel_and_connection() {
    let vhost = TestVhost::new("consumer");
    let user = vhost.user(&[]);
    vhost.queues().declare(NewQueue::classic("q")).call().unwrap();
    let client = connect(&vhost, &user);
    let amqp = block_on(client.create_channel()).unwrap();
    block_on(amqp.basic_qos(7, Default::default())).unwrap();
    let _consumer =
        block_on(amqp.basic_consume("q".into(), "worker".into(), Default::default(), Default::default())).unwrap();

    let consumer = listed(
        "the consumer",
        || vhost.consumers().list().call(),
        |one| one.channel.as_ref().is_some_and(|channel| channel.name.is_some()),
    );
    assert_eq!((&*consumer.tag, &*consumer.queue.name), ("worker", "q"));
    assert_eq!((consumer.prefetch_count, consumer.ack_required, consumer.active), (Some(7), Some(true), Some(true)));
    assert!(vhost.consumers().list_all_vhosts().call().unwrap().contains(&consumer));

    let details = consumer.channel.unwrap();
    let (channel, name) = (details.name.unwrap(), details.connection_name.unwrap());
    let channels = vhost.channels();
    listed("channel statistics", || channels.list().call(), |one| one.name == channel && one.consumer_count == Some(1));
    assert!(channels.list_all_vhosts().call().unwrap().iter().any(|one| one.name == channel));
    assert_eq!(channels.list_of_connection(&name).call().unwrap()[0].name, channel);
    let channel = channels.get(&channel).call().unwrap();
    assert_eq!((channel.prefetch_count, channel.confirm), (Some(7), Some(false)));
    assert_eq!(channel.consumers.unwrap()[0].tag, "worker");
    assert_eq!(channel.connection.unwrap().name.as_ref(), Some(&name));

    let connections = vhost.connections();
    listed("connection statistics", || connections.list().call(), |one| one.name == name && one.channels == Some(1));
    assert!(connections.list_all_vhosts().call().unwrap().iter().any(|one| one.name == name));
    let found = connections.get(&name).call().unwrap();
    assert_eq!((found.user_provided_name.as_deref(), found.protocol.as_deref()), (Some("billing"), Some("AMQP 0-9-1")));
    assert!(found.peer_port.is_some() && found.peer_port == details.peer_port && found.bytes_received > Some(0));
    if live::version() >= (4, 1) {
        assert_bad_request(connections.sessions(&name).call());
    }
    connections.close(&name, "maintenance").call().unwrap();
    await_close(&client);
}

#[test]
#[ignore = "needs a broker"]
fn a_new_connection_is_listed_and_closed_without_statistics() {
    let vhost = TestVhost::new("fresh");
    let user = vhost.user(&[]);
    let client = connect(&vhost, &user);
    let bare = || vhost.connections().list_all_vhosts().disable_stats().call();
    let found = listed("the connection", bare, |one| one.user.as_ref() == Some(&user.name));
    assert_eq!((found.vhost.as_deref(), found.channels, found.state), (Some(vhost.name()), None, None));
    vhost.connections().close(&found.name, "too new").call().unwrap();
    await_close(&client);
    assert!(vhost.connections().close("absent", "none").call().unwrap_err().is_not_found());
}

#[test]
#[ignore = "needs a broker"]
fn closing_a_user_spares_the_others() {
    let vhost = TestVhost::new("close");
    let (user, other, connections) = (vhost.user(&[]), vhost.user(&[]), vhost.connections());
    connections.close_of_user(&user.name, "none yet").call().unwrap();
    let (closed, spared) = ([connect(&vhost, &user), connect(&vhost, &user)], connect(&vhost, &other));
    live::eventually("both connections", || {
        (connections.list_of_user(&user.name).call().unwrap().len() == 2).then_some(())
    });
    connections.close_of_user(&user.name, "nouvelle clé\n".repeat(500)).call().unwrap();
    closed.iter().for_each(await_close);
    block_on(spared.create_channel()).unwrap();
}

#[test]
#[ignore = "needs a broker"]
fn an_amqp_1_0_connection_has_sessions_and_hears_the_reason() {
    let vhost = TestVhost::new("sessions");
    if live::version() < (4, 1) {
        since((4, 1), vhost.connections().sessions("any").call());
        return;
    }
    let mut wire = Wire::amqp_1_0(vhost.name());
    let found = listed("the connection", || vhost.connections().list().call(), |_| true);
    assert_eq!(found.protocol.as_deref(), Some("AMQP 1-0"));
    let [session] = vhost.connections().sessions(&found.name).call().unwrap().try_into().unwrap();
    assert_eq!((session.channel_number, session.incoming_links), (0, Some(vec![])));
    vhost.connections().close(&found.name, "moving house").call().unwrap();
    wire.expect_text("moving house");
}

#[test]
#[ignore = "needs a broker"]
fn the_connections_of_a_shovel_have_no_address() {
    let vhost = TestVhost::new("direct");
    let uri = format!("amqp:///{}", vhost.name());
    let shovel = json!({ "value": { "src-uri": uri, "src-queue": "from", "dest-uri": uri, "dest-queue": "to" } });
    vhost.raw(Operation::put(["parameters", "shovel", vhost.name(), "s"]).json(shovel)).call().unwrap();
    let found = listed("a connection", || vhost.connections().list().call(), |_| true);
    assert_eq!((found.kind.as_deref(), found.user.as_deref()), (Some("direct"), Some("none")));
    assert_eq!((found.host, found.port, found.peer_port, found.channels), (None, None, None, None));

    let channel = listed(
        "a channel",
        || vhost.channels().list().call(),
        |one| one.connection.as_ref().is_some_and(|details| details.name.is_some()),
    );
    assert_eq!(channel.connection.unwrap().peer_port, None);
    let consumer = listed(
        "the consumer",
        || vhost.consumers().list().call(),
        |one| one.channel.as_ref().is_some_and(|details| details.name.is_some()),
    );
    assert_eq!((&*consumer.queue.name, consumer.channel.unwrap().peer_port), ("from", None));
}
