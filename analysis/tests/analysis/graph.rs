use lagomorph_analysis::*;

use crate::support::*;

fn names(subjects: &[Subject]) -> Vec<&str> {
    subjects.iter().map(|subject| &*subject.name).collect()
}

/// Every exchange bound to every other.
fn mesh(size: usize) -> String {
    let bindings =
        (0..size).flat_map(|from| (0..size).filter(move |to| *to != from).map(move |to| format!("bind x{from} x{to}")));
    (0..size).map(|number| format!("fanout x{number}")).chain(bindings).collect::<Vec<_>>().join(";")
}

#[test]
fn the_truncated_flag_is_exact() {
    // A complete graph on five nodes has 10 + 20 + 30 + 24 elementary cycles.
    let topology = topology(&mesh(5));
    for (most, found, truncated) in [(0, 0, true), (83, 83, true), (84, 84, false), (usize::MAX, 84, false)] {
        let cycles = topology.structural_cycles(most);
        assert_eq!((cycles.cycles.len(), cycles.truncated), (found, truncated));
    }
}

#[test]
fn loop_candidates_are_found_among_countless_other_cycles() {
    let topology = topology(&format!("{}; queue q dlx=x0; bind x0 q", mesh(30)));
    let candidates = topology.loop_candidates(1);
    assert_eq!((candidates.cycles.len(), candidates.truncated), (1, false));
    assert_eq!(
        candidates.cycles[0].iter().map(|route| route.kind).collect::<Vec<_>>(),
        [RouteKind::DeadLetter, RouteKind::Binding]
    );
}

#[test]
fn cycles_through_the_default_exchange_count_and_stay_apart() {
    let topology = topology(r#"queue a dlx="" key=b; queue b dlx="" key=a; queue c dlx=""; queue d dlx="" key=a"#);
    let cyclic = topology.cyclic_components();
    assert_eq!(cyclic.iter().map(|members| names(members)).collect::<Vec<_>>(), [vec!["a", "b"], vec!["c"]]);
    assert_eq!(topology.loop_candidates(100).cycles.len(), 2);
    assert_eq!(topology.components().concat().len(), topology.queues().count() + topology.exchanges().count());
}

#[test]
fn a_shovel_is_an_edge_only_when_both_ends_are_confirmed() {
    let text =
        crate::sketch::definitions("queue q; shovel s src-queue=q dest-queue=q dest-uri=amqp://mq:5672").to_string();
    let routes = |loader: Loader| loader.load([Source::text("s.json", &*text)]).unwrap().routes().count();
    assert_eq!(
        (routes(Loader::new()), routes(Loader::new().local_host("mq:5673")), routes(Loader::new().local_host("mq"))),
        (0, 0, 1)
    );
}

#[test]
fn fanouts_have_their_queues_and_observed_replicas() {
    let definitions =
        crate::sketch::definitions("fanout x; queue a type=quorum; queue b; bind x a; bind x a k; bind x b");
    let listing = r#"[{"vhost": "/", "name": "a", "type": "quorum", "members": ["n1", "n2", "n3"], "online": ["n1"]}]"#;
    let topology =
        Loader::new().load([Source::text("d", definitions.to_string()), Source::text("q", listing)]).unwrap();
    let [fanout] = &topology.fanouts().collect::<Vec<_>>()[..] else { panic!() };
    let replicas =
        fanout.queues.iter().map(|queue| (queue.name(), queue.replicas().map(|seen| (seen.members, seen.online))));
    assert_eq!(replicas.collect::<Vec<_>>(), [("a", Some((3, Some(1)))), ("b", None)]);
}
