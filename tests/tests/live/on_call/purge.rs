//! `purge`.

use lagomorph::api::{NewQueue, Permission};
use rstest::rstest;
use serde_json::json;

use super::{Said, Scene};

#[test]
#[ignore = "needs a broker"]
fn it_shows_what_it_hits_and_drops_nothing_unasked() {
    let scene = Scene::new();
    scene.fill(NewQueue::classic("tmp.a"), 3);
    scene.fill(NewQueue::classic("orders"), 2);
    scene.fill(NewQueue::stream("tmp.log"), 0);

    let unasked = scene.run("purge --match '^tmp'");
    assert!(unasked.code == 1 && unasked.out.contains("tmp.a") && unasked.errors.contains("--yes"), "{unasked:?}");
    let preview = scene.json("purge --match '^tmp' --dry-run --yes");
    assert_eq!((&preview["queues"][0]["ready"], &preview["purged"]), (&json!(3), &json!([])));
    assert_eq!(preview["passed_over"], json!([{"name": "tmp.log", "reason": "stream"}]));
    for (flags, words) in [
        ("--queue tmp.a --queue ordres", "did you mean `orders`?"),
        ("--queue tmp.a --queue tmp.log", "it is a stream"),
        ("--match '*'", "not a regular expression"),
        ("--match ''", "--match"),
        ("--match nothing", "no queue"),
    ] {
        let said = scene.run(&format!("purge --yes {flags}"));
        assert!(said.code == 2 && said.errors.contains(words), "{said:?}");
    }
    assert_eq!(scene.depth("tmp.a"), 3);

    assert_eq!(scene.run("purge --match '^tmp' --yes").code, 0);
    assert_eq!([scene.depth("tmp.a"), scene.depth("orders")], [0, 2]);
}

#[test]
#[ignore = "needs a broker"]
fn a_purge_with_a_copy_can_be_undone() {
    let scene = Scene::new();
    scene.fill(NewQueue::classic("a"), 3);
    scene.fill(NewQueue::classic("b"), 2);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("copy.jsonl");
    let amqp = format!("--amqp-url {}", lagomorph_tests::live::amqp_url());
    let purge = format!("purge --match . --save {} {amqp}", file.display());

    assert_eq!(scene.run(&format!("{purge} --dry-run")).code, 0);
    assert_eq!(scene.run(&purge).code, 1);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    assert_eq!(scene.json(&format!("{purge} --yes"))["saved"], 5);
    assert_eq!([scene.depth("a"), scene.depth("b")], [0, 0]);

    let restored = scene.run(&format!("messages restore {} {amqp} --yes", file.display()));
    assert_eq!([scene.depth("a"), scene.depth("b")], [3, 2], "{restored:?}");
    let again = scene.run(&format!("{purge} --yes"));
    assert!(again.code == 2 && scene.depth("a") == 3, "{again:?}");
}

#[rstest]
#[ignore = "needs a broker"]
fn a_dry_run_fails_where_the_purge_does(#[values("management", "monitoring", "administrator")] tag: &str) {
    let scene = Scene::new();
    scene.fill(NewQueue::classic("own"), 2);
    scene.fill(NewQueue::classic("theirs"), 2);
    let user = scene.vhost.user(&[tag]);
    scene.vhost.permissions().put(&Permission::new(&user.name).read("^own$")).call().unwrap();
    // The URL has another user's login, whose rights say nothing about this purge.
    let amqp = lagomorph_tests::live::amqp_url();
    let purge = |flags: &str| Said::by(&mut scene.command_as(&user, &format!("purge {flags} --amqp-url {amqp}")));

    let refused = purge("--match . --dry-run");
    assert!(refused.code == 3 && refused.errors.contains("may not purge `theirs` in"), "{refused:?}");
    assert_eq!(purge("--queue own --dry-run").code, 0);
    let untouched = scene.vhost.queues().fetch("own", 1, lagomorph::api::AfterFetch::Remove).call().unwrap();
    assert!(!untouched[0].redelivered);
    assert_eq!([purge("--queue theirs --yes").code, purge("--queue own --yes").code], [3, 0]);
}

#[test]
#[ignore = "needs a broker"]
fn a_right_that_cannot_be_checked_does_not_pass() {
    let scene = Scene::new();
    scene.fill(NewQueue::classic("q"), 1);
    let said = Said::by(&mut scene.command_as(&scene.vhost.user(&["management"]), "purge --queue q --dry-run"));
    assert!(said.code == 3 && said.errors.contains("--amqp-url"), "{said:?}");
}

#[test]
#[ignore = "needs a broker"]
fn the_count_of_a_quorum_queue_is_of_this_moment() {
    let scene = Scene::new();
    for total in [4, 8, 12] {
        scene.fill(NewQueue::quorum("q"), 4);
        assert_eq!(scene.json("purge --queue q --dry-run")["queues"][0]["ready"], total);
    }
}
