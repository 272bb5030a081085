//! What a change does to messages.

use std::collections::BTreeSet;

use fastrand::Rng;
use lagomorph_analysis::*;

use crate::support::*;

fn effects(before: &Topology, after: &Topology) -> Vec<String> {
    let diff = before.diff(after);
    assert!(!diff.truncated);
    diff.effects.into_iter().map(|effect| effect.message).collect()
}

#[test]
fn each_change_has_its_words() {
    const EVENTS: &str = "topic e; queue a; queue b";
    const DEAD: &str =
        "topic e; direct dead; queue w dlx=dead; queue a; queue b; bind e w k; bind e w j; bind dead a j";
    const CAPPED: &str = "fanout d; queue a; queue b; policy dl ^a 1 dead-letter-exchange=d";
    const TTL_CLASH: &str = "a client that declares queue `a` as it does today will fail with 406 PRECONDITION_FAILED, \
        because of the change to `x-message-ttl`";
    // What both sides have, what only the old one has, what only the new one has, and the effects.
    let cases: &[(&str, &str, &str, &[&str])] = &[
        (EVENTS, "bind e a a.#", "bind e a a; bind e a a.*.#", &[]),
        (EVENTS, "bind e a k.*", "topic via internal; bind e via #; bind via a k.*", &[]),
        (EVENTS, "bind e a o.*", "bind e a o.paid", &["a key such as `o.x` on `e` will no longer reach `a`"]),
        (EVENTS, "bind e a k", "bind e a k; bind e b k", &["`k` on `e` will now also reach `b`"]),
        (EVENTS, "", "bind e a k; bind e b k", &["`k` on `e` will now reach `a` and `b`"]),
        (EVENTS, "queue c", "", &["queue `c` will be gone, with any messages"]),
        (EVENTS, "direct x", "", &["exchange `x` will be gone, so publishes there will fail"]),
        (
            "headers h; queue a",
            "bind h a f=1",
            "bind h a f=1 g=2",
            &["a message with headers `f` = 1 on `h` will no longer reach `a`"],
        ),
        (
            "topic e; fanout rest internal; queue a; bind rest a",
            "policy p ^e$ 0 alternate-exchange=rest",
            "",
            &[
                "any key on `e` will no longer reach `a`",
                "`e` will lose its alternate exchange, because policy `p` no longer applies",
            ],
        ),
        (
            CAPPED,
            "",
            "policy cap ^[ab]$ 2 max-length=5",
            &[
                "`a` will lose its dead-letter exchange, because policy `cap` now wins",
                "`a` and `b` will gain `max-length` 5, set by policy `cap`",
            ],
        ),
        (
            CAPPED,
            "",
            "policy tie ^a 1 dead-letter-exchange=other",
            &["`a` may have a different dead-letter exchange: its policy is not certain after the change"],
        ),
        ("", "queue a ttl=1000", "queue a; policy p ^a$ 0 message-ttl=1000", &[TTL_CLASH]),
        (
            "",
            "queue a ttl=1000",
            "queue a ttl=5",
            &[TTL_CLASH, "`a` will have message TTL 5 ms instead of 1 s, set by argument `x-message-ttl`"],
        ),
        (
            DEAD,
            "bind dead b k",
            "",
            &["`k` on `dead` will no longer reach `b`", "dead letters of `w` with key `k` will no longer reach `b`"],
        ),
        (
            EVENTS,
            "shovel s src-queue=a dest-queue=b",
            "shovel s src-queue=a dest-exchange=e",
            &["shovel `s` will now move messages from queue `a` to exchange `e`, not from queue `a` to queue `b`"],
        ),
        (
            "x-delayed-message d; queue a",
            "bind d a k",
            "",
            &["the routes of `d` change, with unknown effect, because its type is `x-delayed-message`"],
        ),
    ];
    let wrong = cases.iter().filter_map(|(both, old, new, expected)| {
        let found = effects(&topology(&format!("{both}; {old}")), &topology(&format!("{both}; {new}")));
        (found != *expected).then(|| format!("{old} → {new}: {found:#?}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>().join("\n"), "");
}

#[test]
fn a_reported_tie_is_no_effect_until_it_is_touched() {
    let tie = |ttl| format!("queue a; policy p ^a$ 1 message-ttl=1; policy q ^a$ 1 message-ttl={ttl}");
    let listing = r#"[{"vhost": "/", "name": "a", "type": "classic", "durable": true, "policy": "q"}]"#;
    let definitions = crate::sketch::definitions(&tie(2)).to_string();
    let sources = [&*definitions, listing].map(|text| Source::read("test", text.as_bytes(), 1 << 20).unwrap());
    let before = Loader::new().load(sources).unwrap();
    assert!(before.diff(&topology(&tie(2))).is_empty());
    assert_eq!(before.diff(&topology(&tie(3))).effects[0].kind, EffectKind::Unknown);
}

#[test]
fn findings_are_added_and_removed() {
    let [old, new] = ["a", "b"].map(|name| topology(&format!("queue c dlx=lost; queue {name} dlx=no-{name}")));
    let diff = old.diff(&new);
    for (findings, name) in [(&diff.added_findings, "no-b"), (&diff.removed_findings, "no-a")] {
        let dangling: Vec<_> = findings.iter().filter(|finding| finding.rule == "dangling-route").collect();
        assert!(dangling.len() == 1 && dangling[0].message.contains(name), "{findings:#?}");
    }
}

fn random_line(rng: &mut Rng, position: usize) -> String {
    let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
    if position < 3 {
        let kind = pick(&["topic", "topic", "direct", "fanout", "headers"]);
        return format!("{kind} x{position} {}", pick(&["", "", "alternate-exchange=x0", "alternate-exchange=x1"]));
    }
    let (from, to) = (pick(&["x0", "x1", "x2"]), pick(&["q0", "q1", "q2", "q0", "x1", "x2"]));
    let key = pick(&["a", "b", "a.b", "a.*", "*.a", "#", "a.#", "#.b", "*", "", "*.*.b"]);
    format!("bind {from} {to} {key} {}", pick(&["h=1", "h=2 x-match=any", ""]))
}

#[test]
fn an_effect_is_reported_exactly_when_traces_differ() {
    let reached = |side: &Topology, publish: &Publish| -> BTreeSet<String> {
        side.trace(publish).unwrap().delivered_to.into_iter().map(|queue| queue.name).collect()
    };
    let mut differences = 0;
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let old: Vec<_> = (0..rng.usize(5..12)).map(|position| random_line(rng, position)).collect();
        let mut new = old.clone();
        for _ in 0..rng.usize(1..4) {
            let position = rng.usize(..new.len());
            new[position] = random_line(rng, position);
        }
        let sides = [&old, &new].map(|lines| topology(&format!("queue q0; queue q1; queue q2; {}", lines.join("; "))));
        let diff = sides[0].diff(&sides[1]);
        for (kind, own, other) in [(EffectKind::RouteLost, 0, 1), (EffectKind::RouteGained, 1, 0)] {
            let only_here = |publish: &Publish| &reached(&sides[own], publish) - &reached(&sides[other], publish);
            let targets = |effect: &Effect| effect.subjects[1..].iter().map(|queue| queue.name.clone()).collect();
            let effects: Vec<_> = diff.effects.iter().filter(|effect| effect.kind == kind).collect();
            for effect in &effects {
                let shown = only_here(effect.witness.as_ref().unwrap());
                assert!(shown.is_superset(&targets(effect)), "{}: {old:?} → {new:?}", effect.message);
            }
            for exchange in ["x0", "x1", "x2"] {
                for key in ["a", "b", "a.b", "b.a", "a.a.b", "z", "z.z", ""] {
                    let covers = |effect: &&&Effect| {
                        effect.witness.as_ref().is_some_and(|own| own.exchange == exchange && own.headers.is_empty())
                            && effect.keys.as_ref().unwrap().contains(key)
                    };
                    let said: BTreeSet<_> = effects.iter().filter(covers).flat_map(|effect| targets(effect)).collect();
                    assert_eq!(
                        said,
                        only_here(&Publish::new(exchange, key)),
                        "{key:?} on {exchange}: {old:?} → {new:?}"
                    );
                    differences += said.len();
                }
            }
        }
    }
    assert!(differences > 1_000, "{differences}");
}

#[test]
fn it_says_who_gains_or_loses_access() {
    const SHOP: &str = "topic events; queue paid; queue sent; bind events paid paid; permit root .* .* .*";
    let topic = |write| {
        format!(
            r#"permit u - ^ev -; json {{"topic_permissions": [{{"vhost": "/", "user": "u", "exchange": "events", "write": "{write}", "read": ".*"}}]}}"#
        )
    };
    let cases: &[(&str, &str, &[&str])] = &[
        ("permit u - - ^paid$", "permit u - - ^(paid)$", &[]),
        (
            "permit u - - ^paid",
            "permit u - - ^sent",
            &["user `u` will lose `read` on `paid`", "user `u` will gain `read` on `sent`"],
        ),
        ("", "permit u ^paid - ^paid", &["user `u` will gain `configure` and `read` on `paid`"]),
        (
            "permit u - - -",
            "permit u - ^ev -",
            &["user `u` will now be able to get a message into `paid`", "user `u` will gain `write` on `events`"],
        ),
        ("", "permit u - - -", &["user `u` will be able to connect to vhost `/`"]),
        ("permit u - - ^paid", "", &["user `u` will lose all access to vhost `/`"]),
        (
            "permit u - ^ev -",
            &topic("^a"),
            &[
                "user `u` will no longer be able to get a message into `paid`",
                "user `u` will be able to publish to `events` with keys that match `^a`, instead of any key",
            ],
        ),
        (
            "permit u - ^ev -",
            "permit u - ^ev -; bind events sent sent",
            &["user `u` will now be able to get a message into `sent`", "`sent` on `events` will now reach `sent`"],
        ),
        (
            &topic("^paid$"),
            &format!("{}; bind events sent sent", topic("^paid$")),
            &["`sent` on `events` will now reach `sent`"],
        ),
    ];
    for (old, new, expected) in cases {
        let [before, after] = [old, new].map(|own| topology(&format!("{SHOP}; {own}")));
        assert_eq!(effects(&before, &after), *expected, "{old} -> {new}");
    }
    // A file that names no user says nothing of them.
    assert!(effects(&topology("queue q; permit u - - q"), &topology("queue q")).is_empty());
}
