//! Shovels and federation, between vhosts of the one broker.

use std::time::Duration;

use lagomorph::api::*;
use lagomorph::{Error, Version};
use lagomorph_tests::live::{self, TestVhost, eventually};

fn arrives(vhost: &TestVhost, queue: &str) -> Message {
    eventually("the message", || vhost.queues().fetch(queue, 1, AfterFetch::Remove).optional().call().unwrap()?.pop())
}

#[test]
#[ignore = "needs a broker"]
fn a_shovel_of_each_protocol_moves_a_message() {
    let vhost = TestVhost::new("shovels");
    let (here, version) = (format!("amqp:///{}", vhost.name()), vhost.version().call().unwrap());
    let by_name = |name: &str, protocol| {
        let source = ShovelSource::exchange(protocol, &here, "amq.topic", name);
        Shovel::new(name, source, ShovelDestination::exchange(protocol, &here, "", Some("out")))
    };
    let mut shovels = vec![by_name("amqp091", ShovelProtocol::Amqp091).prefetch(10)];
    let local = by_name("local", ShovelProtocol::Local);
    if version >= Version::new(4, 2, 0) {
        shovels.push(local);
    } else {
        assert!(matches!(vhost.shovels().put(&local).call(), Err(Error::Unsupported { .. })));
    }
    if version.major >= 4 {
        let uri = format!("{}?hostname=vhost:{}", live::amqp_url(), vhost.name());
        shovels.push(Shovel::new(
            "amqp10",
            ShovelSource::address(&uri, "/queues/in"),
            ShovelDestination::address(&uri, "/queues/out"),
        ));
    }
    ["in", "out"].into_iter().for_each(|name| vhost.queues().declare(NewQueue::classic(name)).call().unwrap());
    vhost.bindings().declare(&Binding::to_queue("amq.topic", "in").routing_key("amqp10")).call().unwrap();
    for shovel in shovels {
        let shovel = shovel.ack(ShovelAck::OnConfirm).reconnect_delay(Duration::from_secs(1));
        let runs = |all: Vec<ShovelStatus>| all.into_iter().find(|own| own.name == shovel.name && own.is_running());
        vhost.shovels().put(&shovel).call().unwrap();
        let status = eventually(&shovel.name, || runs(vhost.shovels().statuses().call().unwrap()));
        assert!(!status.src_uri.unwrap_or_default().contains('@'));
        eventually("its binding", || {
            vhost.exchanges().publish("amq.topic", &NewMessage::new(&shovel.name, "m")).call().unwrap().then_some(())
        });
        assert_eq!(arrives(&vhost, "out").body(), b"m");
        assert_eq!(vhost.shovels().get(&shovel.name).call().unwrap().settings, shovel.settings);
        vhost.shovels().restart(&shovel.name).call().unwrap();
        eventually("the restart", || runs(vhost.shovels().statuses_all_vhosts().call().unwrap()));
        vhost.shovels().delete(&shovel.name).call().unwrap();
    }
    assert_eq!(vhost.parameters().list("shovel").call().unwrap(), []);
}

#[test]
#[ignore = "needs a broker"]
fn a_shovel_can_drain_and_go_and_its_login_is_never_shown() {
    let vhost = TestVhost::new("drain");
    let here = format!("amqp:///{}", vhost.name());
    let to = |uri: &str| {
        let source = ShovelSource::queue(ShovelProtocol::Amqp091, &here, "in");
        Shovel::new("s", source, ShovelDestination::queue(ShovelProtocol::Amqp091, uri, "out"))
    };
    let invalid = to("amqp://u:hunter2@127.0.0.1//");
    let refusal = vhost.shovels().put(&invalid).call().unwrap_err();
    assert!(!format!("{refusal} {refusal:?} {invalid:?}").contains("hunter2"));

    vhost.queues().declare(NewQueue::classic("in")).call().unwrap();
    vhost.exchanges().publish("", &NewMessage::new("in", "m")).call().unwrap();
    vhost.shovels().put(&to(&here).delete_when_drained()).call().unwrap();
    assert_eq!(arrives(&vhost, "out").body(), b"m");
    eventually("the shovel's end", || vhost.parameters().list("shovel").call().unwrap().is_empty().then_some(()));
}

#[test]
#[ignore = "needs a broker"]
fn a_federation_link_runs_and_a_broken_one_is_down() {
    let (up, down) = (TestVhost::new("up"), TestVhost::new("down"));
    let federation = down.federation();
    let good = Upstream::new("good", &format!("amqp:///{}", up.name()))
        .exchange("amq.fanout")
        .max_hops(2)
        .expires(Duration::from_secs(60));
    federation.put_upstream(&good).call().unwrap();
    federation
        .put_upstream(&Upstream::new("bad", &format!("{}/lagomorph-absent", live::amqp_url())).queue("q"))
        .call()
        .unwrap();
    federation.put_upstream_set("both", ["good", "bad"]).call().unwrap();
    assert!(federation.upstreams().call().unwrap().iter().any(|listed| listed.settings == good.settings));
    assert!(
        down.parameters()
            .list_of_component("federation-upstream-set")
            .call()
            .unwrap()
            .iter()
            .any(|set| set.value.is_array())
    );
    down.exchanges().declare(ExchangeDefinition::new("x", ExchangeType::Fanout)).call().unwrap();
    down.queues().declare(NewQueue::classic("q")).call().unwrap();
    down.bindings().declare(&Binding::to_queue("x", "q")).call().unwrap();
    down.policies().put(&Policy::new("p", "^x$").set("federation-upstream-set", "both")).call().unwrap();

    eventually("the link's binding", || {
        up.exchanges().publish("amq.fanout", &NewMessage::new("k", "m")).call().unwrap().then_some(())
    });
    assert_eq!(arrives(&down, "q").body(), b"m");
    let of = |upstream: &'static str| {
        move |links: Vec<FederationLink>| links.into_iter().find(|link| link.upstream.as_deref() == Some(upstream))
    };
    eventually("the broken link", || of("bad")(federation.down_links().call().unwrap()));
    eventually("the broken link", || of("bad")(federation.down_links_all_vhosts().call().unwrap()));
    federation.restart(&of("good")(federation.links().call().unwrap()).unwrap()).call().unwrap();
    federation.delete_upstream("good").call().unwrap();
    eventually("the link's end", || of("good")(federation.links_all_vhosts().call().unwrap()).is_none().then_some(()));
}

#[test]
#[ignore = "needs a broker"]
fn typed_and_plugin_keys_of_a_policy_survive_a_round_trip() {
    let (vhost, minute) = (TestVhost::new("policy"), Duration::from_secs(60));
    let limits =
        Policy::new("p", "^q").message_ttl(minute).expires(minute).max_length(1).max_length_bytes(2).delivery_limit(3);
    let policy =
        limits.clone().overflow(Overflow::RejectPublish).dead_letter_exchange("x").dead_letter_routing_key("k");
    let policy =
        policy.max_age(minute).alternate_exchange("a").federation_upstream("u").set("consumer-timeout", 60_000);
    for (policies, sent) in [(vhost.policies(), policy), (vhost.operator_policies(), limits.apply_to(ApplyTo::Queues))]
    {
        policies.put(&sent).call().unwrap();
        policies.put(&policies.get("p").call().unwrap()).call().unwrap();
        let found = policies
            .list_all_vhosts()
            .call()
            .unwrap()
            .into_iter()
            .find(|own| own.vhost.as_deref() == Some(vhost.name()))
            .unwrap();
        assert_eq!((&found.definition, found.settings().message_ttl), (&sent.definition, Some(minute)));
    }
}

mod slow {
    use futures_lite::future::block_on;
    use lapin::options::{BasicConsumeOptions, BasicQosOptions};

    use super::*;

    /// A consumer of `q` that takes so many messages, and acknowledges none.
    fn holder(vhost: &TestVhost, prefetch: u16) -> impl Sized + use<> {
        block_on(async {
            let url = format!("{}/{}", live::amqp_url(), vhost.name());
            let connection = lapin::Connection::connect(&url, lapin::ConnectionProperties::default()).await.unwrap();
            let channel = connection.create_channel().await.unwrap();
            channel.basic_qos(prefetch, BasicQosOptions::default()).await.unwrap();
            let consumer =
                channel.basic_consume("q".into(), "".into(), BasicConsumeOptions::default(), Default::default());
            (consumer.await.unwrap(), channel.clone(), connection)
        })
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_chain_of_queue_links_needs_a_consumer_in_the_middle() {
        let chain = ["first", "middle", "last"].map(TestVhost::new);
        chain.iter().for_each(|vhost| vhost.queues().declare(NewQueue::classic("q")).call().unwrap());
        for pair in chain.windows(2) {
            let (up, down) = (&pair[0], &pair[1]);
            down.federation().put_upstream(&Upstream::new("u", &format!("amqp:///{}", up.name()))).call().unwrap();
            down.policies().put(&Policy::new("p", "^q$").set("federation-upstream", "u")).call().unwrap();
        }
        (0..5).for_each(|_| assert!(chain[0].exchanges().publish("", &NewMessage::new("q", "m")).call().unwrap()));
        let depths = || chain.each_ref().map(|vhost| vhost.queues().depth("q").call().unwrap().unwrap().total());

        let _at_the_end = holder(&chain[2], 100);
        std::thread::sleep(Duration::from_secs(3));
        assert_eq!(depths(), [5, 0, 0]);
        let _in_the_middle = holder(&chain[1], 1);
        eventually("what the middle has no room for to go on", || (depths() == [0, 1, 4]).then_some(()));
    }
}
