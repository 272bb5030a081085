//! Federation between the vhosts of one cluster. The live tests hold the same model to real brokers.

use lagomorph_analysis::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;

use crate::support::*;

/// Vhosts named by single letters, each with a topic exchange `x` and a queue `q` that takes `k.*`.
///
/// A link is written as `ab2`: from `a` to `b`, with `max-hops` 2.
fn estate(vhosts: &str, links: &str, more: &str) -> Topology {
    topology(&sketch(vhosts, links, more))
}

fn sketch(vhosts: &str, links: &str, more: &str) -> String {
    let mut sketch = format!("{more}\n");
    for vhost in vhosts.chars() {
        sketch += &format!("vhost {vhost}; topic x vhost={vhost}; queue q vhost={vhost}; bind x q k.* vhost={vhost}\n");
        if links.split_whitespace().any(|link| link[1..].starts_with(vhost)) {
            sketch += &format!("policy federate ^x$ 0 federation-upstream-set=all vhost={vhost}\n");
        }
    }
    for link in links.split_whitespace() {
        let (from, to, hops) = (&link[..1], &link[1..2], &link[2..]);
        sketch += &format!("upstream from-{from} uri=amqp:///{from} max-hops={hops} vhost={to}\n");
    }
    sketch
}

/// The vhost of each copy that rests, as one word.
fn copies(topology: &Topology, publish: Publish) -> String {
    let trace = topology.trace(&publish).unwrap();
    assert!(trace.is_certain() && trace.drops.is_empty(), "{trace:#?}");
    let count = |queue: &QueueName| trace.copies.iter().find(|own| own.queue == *queue).map_or(1, |own| own.count);
    trace.rests_in.iter().map(|queue| queue.vhost.repeat(count(queue) as usize)).collect()
}

fn from_a() -> Publish {
    Publish::new("x", "k.1").vhost("a")
}

const SHOVEL_BACK: &str =
    "shovel back src-uri=amqp:///b src-exchange=x src-exchange-key=# dest-uri=amqp:///a dest-exchange=x vhost=b";

#[rstest]
#[case::both_ways("ab", "ab1 ba1", "", "ab", None)]
#[case::both_ways_with_hops_to_spare("ab", "ab5 ba5", "", "ab", None)]
#[case::mesh("abc", "ab1 ac1 ba1 bc1 ca1 cb1", "", "abc", None)]
#[case::ring("abcd", "ab3 bc3 cd3 da3", "", "abcd", None)]
#[case::fan_in("abc", "ac1 bc1", "", "ac", None)]
#[case::only_the_later_link_counts("abc", "ab1 bc2", "", "abc", None)]
#[case::chain("abc", "ab2 bc1", "", "ab", Some("federation-out-of-hops"))]
#[case::mesh_with_two_hops("abc", "ab2 ac2 ba2 bc2 ca2 cb2", "", "abbcc", Some("federation-duplicates"))]
#[case::diamond("abcd", "ab2 ac2 bd2 cd2", "", "abcdd", Some("federation-duplicates"))]
#[case::shovel_back("ab", "ab3", SHOVEL_BACK, "aaaabbb", Some("federation-duplicates"))]
fn shapes(
    #[case] vhosts: &str,
    #[case] links: &str,
    #[case] more: &str,
    #[case] rests: &str,
    #[case] alarm: Option<&str>,
) {
    let topology = estate(vhosts, links, more);
    assert_eq!(copies(&topology, from_a()), rests);
    let audit = audit(&topology);
    assert_eq!(alarms(&audit), Vec::from_iter(alarm), "{:#?}", audit.findings);
    assert!(alarm.is_some() || audit.findings.is_empty(), "{:#?}", audit.findings);

    let keys = KeySet::topic("k.1");
    let reached = topology.deliveries("a", "x", &keys).unwrap().reached;
    let queues = reached.iter().filter(|(to, _)| to.kind == SubjectKind::Queue);
    let mut once_each = Vec::from_iter(rests.chars());
    once_each.dedup();
    assert_eq!(String::from_iter(queues.map(|(queue, _)| queue.vhost.clone().unwrap())), String::from_iter(once_each));
}

#[test]
fn a_large_ring_and_a_large_mesh_are_healthy() {
    let vhosts = "abcdefghijklmnopqrst";
    let next = vhosts.chars().cycle().skip(1);
    let ring = String::from_iter(vhosts.chars().zip(next).map(|(from, to)| format!("{from}{to}19 ")));
    let others = |from| vhosts.chars().filter(move |&to| to != from).map(move |to| format!("{from}{to}1 "));
    for links in [ring, vhosts.chars().flat_map(others).collect()] {
        let topology = estate(vhosts, &links, "");
        assert_eq!(copies(&topology, from_a()), vhosts);
        assert_eq!(alarms(&audit(&topology)), [""; 0]);
    }
}

#[test]
fn a_link_s_binding_keeps_the_upstream_s_alternate_from_firing() {
    let more = "policy p ^x$ 0 alternate-exchange=rest vhost=a; fanout rest vhost=a; queue lost vhost=a
                bind rest lost vhost=a; bind x q far vhost=b";
    let topology = estate("ab", "ab1", more);
    assert_eq!(copies(&topology, Publish::new("x", "far").vhost("a")), "b");
    assert_eq!(copies(&topology, Publish::new("x", "other").vhost("a")), "a");
}

#[test]
fn an_upstream_that_names_no_vhost_reads_its_own() {
    let more = "upstream u uri=amqp:// exchange=x vhost=a; topic y vhost=a; queue r vhost=a; bind y r # vhost=a
                policy p ^y 0 federation-upstream=u vhost=a";
    assert_eq!(copies(&estate("a", "", more), from_a()), "aa");
}

const QUEUE_LINK: &str = "upstream u uri=amqp:///a vhost=b; policy p ^q 0 federation-upstream=u vhost=b";

#[test]
fn a_link_between_queues_moves_a_message_only_to_a_consumer() {
    let idle = estate("ab", "", QUEUE_LINK);
    assert_eq!(copies(&idle, from_a()), "a");
    let hops = idle.trace(&from_a()).unwrap().hops;
    assert!(hops.iter().any(|hop| hop.cause == Cause::Federation && hop.branch == Branch::Side));

    let shovel = "shovel s src-uri=amqp:///b src-queue=q dest-uri=amqp:///b dest-queue=out";
    assert_eq!(copies(&estate("ab", "", &format!("{QUEUE_LINK}; {shovel}")), from_a()), "b");
}

/// The live test `a_chain_of_queue_links_needs_a_consumer_in_the_middle` shows when the message gets through.
#[test]
fn what_can_happen_follows_a_whole_chain_of_links_between_queues() {
    let second = "upstream u uri=amqp:///b vhost=c; policy p ^q 0 federation-upstream=u vhost=c";
    let mut document = crate::sketch::definitions(&sketch("abc", "", &format!("{QUEUE_LINK}; {second}")));
    document["users"] = serde_json::json!([{"name": "first", "tags": []}, {"name": "last", "tags": []}]);
    document["permissions"] = serde_json::json!([
        {"user": "first", "vhost": "a", "configure": "", "write": "^x$", "read": ""},
        {"user": "last", "vhost": "c", "configure": "", "write": "", "read": "^q$"},
    ]);
    let chain = Topology::parse(&document.to_string()).unwrap();

    let readers = chain.access_to("a", "q").unwrap().indirect_readers.unwrap();
    assert_eq!(Vec::from_iter(readers.iter().map(|own| &*own.reader.who.user)), ["last"]);
    let unknown = chain.access_to("c", "q").unwrap().unknown;
    assert!(matches!(&unknown[..], [access::Caveat::MayWrite(who)] if who.user == "first"), "{unknown:?}");
    assert!(matches!(chain.check(&Contract::only_writers("q", ["last"]).vhost("c")), Verdict::Undecided(_)));
    assert_eq!(copies(&chain, from_a()), "a");
}

#[test]
fn a_diff_of_one_vhost_has_what_its_queues_lose_over_a_link() {
    let (linked, apart) = (estate("ab", "ab1", ""), estate("ab", "", ""));
    let lost = "a key such as `k.x` on `x` in vhost `a` will no longer reach `q` in vhost `b`";
    for vhost in ["a", "b"] {
        let effects = linked.diff_vhost(&apart, vhost).effects;
        assert!(effects.iter().any(|effect| effect.message == lost && effect.crosses_vhosts()), "{effects:#?}");
    }
    assert!(estate("abc", "ab1", "").diff_vhost(&estate("abc", "", ""), "c").effects.is_empty());
}

#[test]
fn a_link_between_queues_is_no_brake_on_a_shovel() {
    let shovel = "shovel s src-uri=amqp:///b src-queue=q dest-uri=amqp:///a dest-queue=q vhost=b";
    assert_eq!(alarms(&audit(&estate("ab", "", &format!("{QUEUE_LINK}; {shovel}")))), ["message-loop"]);
}

/// What a broker shows in vhost `a` for a link to vhost `b`, which has the binding `k.*`.
fn with_link_objects(sketch: &str) -> Topology {
    let mut document = crate::sketch::definitions(sketch);
    let (queue, exchange) = ("federation: x -> here:b:x", "federation: x -> here:b:x B");
    let purpose = "x-internal-purpose";
    let mut add = |section: &str, entry| document[section].as_array_mut().unwrap().push(entry);
    add(
        "exchanges",
        serde_json::json!({
            "vhost": "a", "name": exchange, "type": "x-federation-upstream", "durable": true, "auto_delete": true,
            "internal": true, "arguments": {"x-downstream-name": "here", "x-downstream-vhost": "b", "x-max-hops": 1, purpose: "federation"},
        }),
    );
    add(
        "queues",
        serde_json::json!({
            "vhost": "a", "name": queue, "durable": true, "auto_delete": false,
            "arguments": {"x-expires": 30000, "x-message-ttl": 60000, purpose: "federation"},
        }),
    );
    add(
        "bindings",
        serde_json::json!({
            "vhost": "a", "source": exchange, "destination": queue, "destination_type": "queue", "routing_key": "",
        }),
    );
    add(
        "bindings",
        serde_json::json!({
            "vhost": "a", "source": "x", "destination": exchange, "destination_type": "exchange", "routing_key": "k.*",
            "arguments": {"x-bound-from": [{"cluster-name": "here", "exchange": "b:x B", "hops": 1, "vhost": "b"}]},
        }),
    );
    Topology::parse(&document.to_string()).unwrap()
}

#[test]
fn what_a_broker_keeps_for_a_link_is_not_counted_again() {
    let topology = with_link_objects(&sketch("ab", "ab1", ""));
    assert_eq!(copies(&topology, from_a()), "ab");
    let audit = audit(&topology);
    assert!(audit.findings.is_empty(), "{:#?}", audit.findings);
    let graph = topology.graph(None);
    assert_eq!(graph.nodes.len(), 4);
    assert_eq!(graph.edges.iter().filter(|edge| edge.route.kind == RouteKind::Federation).count(), 1);
}

#[test]
fn a_message_leaves_where_the_downstream_is_not_among_the_sources() {
    let topology = with_link_objects(&sketch("a", "", ""));
    assert!(topology.trace(&from_a()).unwrap().hops.iter().any(|hop| hop.end == Some(End::Leaves)));
    let audit = audit(&topology);
    assert!(audit.findings.is_empty(), "{:#?}", audit.findings);
}

#[test]
fn a_diff_follows_links() {
    let diff = estate("abc", "ab1 bc2", "").diff(&estate("abc", "ab1 bc1", ""));
    let effects = serde_json::to_string(&diff.effects).unwrap();
    assert!(diff.effects.len() == 1 && effects.contains(r#""vhost":"c""#), "{effects}");
}

#[test]
fn an_explanation_names_the_exchanges_upstream() {
    let topology = estate("abc", "ab1 bc1", "");
    let explanation = Explainer::new(&topology).queue("c", "q").unwrap();
    let exchanges = explanation.arrivals.iter().filter_map(|arrival| arrival.exchange.as_ref());
    let vhosts = exchanges.filter(|exchange| exchange.name == "x").map(|exchange| exchange.vhost.clone().unwrap());
    assert_eq!(String::from_iter(vhosts), "bc");
}

/// A line that gives a vhost one more route, by which a message may meet a link again.
fn further_route() -> impl Strategy<Value = String> {
    let vhost = || prop::sample::select(vec!['a', 'b', 'c', 'd']);
    (0..6, vhost(), vhost()).prop_map(|(kind, here, there)| {
        let uris = format!("src-uri=amqp:///{here} dest-uri=amqp:///{there} vhost={here}");
        match kind {
            0 => format!("shovel tap src-exchange=x src-exchange-key=k.1 dest-exchange=x {uris}"),
            1 => format!("shovel drain src-queue=q dest-exchange=x dest-exchange-key=k.2 {uris}"),
            2 => format!("queue wait ttl=5 dlx=x key=k.2 vhost={here}; bind x wait k.1 vhost={here}"),
            3 => format!("policy pull ^q$ 0 federation-upstream-set=all vhost={here}"),
            4 => format!("queue own vhost={here}; bind x own only.{here} vhost={here}"),
            _ => format!("queue retried dlx=x vhost={here}; bind x retried k.2 vhost={here}"),
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn traces_flows_and_audits_agree(
        links in prop::collection::btree_map("[a-d]{2}", 1..4, 1..7),
        routes in prop::collection::vec(further_route(), 0..4),
    ) {
        let links = String::from_iter(links.iter().map(|(ends, hops)| format!("{ends}{hops} ")));
        let topology = estate("abcd", &links, &routes.join("\n"));
        // This checks every witness.
        let alarms = alarms(&audit(&topology));
        prop_assert!(!alarms.contains(&"search-incomplete"));
        for key in ["k.1", "k.2", "only.d"] {
            let trace = topology.trace(&Publish::new("x", key).vhost("a")).unwrap();
            let by_routes_alone = |hop: &&Hop| {
                let mut way = std::iter::successors(hop.parent, |&earlier| trace.hops[earlier].parent);
                way.all(|earlier| trace.hops[earlier].to.as_ref().is_some_and(|to| to.kind == SubjectKind::Exchange))
            };
            let arrivals = trace.hops.iter().filter(by_routes_alone).filter_map(|hop| hop.to.clone());
            let mut traced = Vec::from_iter(arrivals.filter(|to| to.kind != SubjectKind::Exchange));
            let copies = traced.len();
            traced.sort();
            traced.dedup();
            let deliveries = topology.deliveries("a", "x", &KeySet::exact(key)).unwrap();
            let mut reached = Vec::from_iter(deliveries.reached.into_iter().map(|(to, _)| to));
            reached.sort();
            prop_assert_eq!(&traced, &reached);
            prop_assert!(copies == traced.len() || trace.loops || alarms.contains(&"federation-duplicates"));
        }
    }
}

/// The chain `a`, `b`, `c`, as three clusters that call themselves by these names.
fn chain_of_clusters(own_names: [&str; 3], max_hops: u32) -> Topology {
    let mut clusters = Vec::new();
    for ((name, upstream), own_name) in [("a", ""), ("b", "a"), ("c", "b")].into_iter().zip(own_names) {
        let mut sketch = String::from("topic x; queue q; bind x q k.*");
        if !upstream.is_empty() {
            sketch +=
                &format!("; upstream u uri=amqp://{upstream} max-hops={max_hops}; policy p ^x 0 federation-upstream=u");
        }
        let mut document = crate::sketch::definitions(&sketch);
        document["global_parameters"] = serde_json::json!([{"name": "cluster_name", "value": own_name}]);
        clusters.push(Loader::new().read_cluster(name, [Source::text(name, document.to_string())]).unwrap());
    }
    Topology::join(clusters).unwrap()
}

#[rstest]
#[case::enough_hops(["a", "b", "c"], 2, "abc", None)]
#[case::too_few_hops(["a", "b", "c"], 1, "ab", Some("federation-out-of-hops"))]
#[case::two_clusters_have_one_name(["rabbit", "b", "rabbit"], 2, "ab", Some("federation-out-of-hops"))]
fn links_cross_clusters(#[case] names: [&str; 3], #[case] hops: u32, #[case] rests: &str, #[case] alarm: Option<&str>) {
    let topology = chain_of_clusters(names, hops);
    let trace = topology.trace(&Publish::new("x", "k.1").cluster("a")).unwrap();
    assert_eq!(String::from_iter(trace.rests_in.into_iter().filter_map(|queue| queue.cluster)), rests);
    assert_eq!(alarms(&audit(&topology)), Vec::from_iter(alarm));
}
