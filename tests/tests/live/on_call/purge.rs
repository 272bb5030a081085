//! `purge`.

use lagomorph::api::NewQueue;
use serde_json::json;

use super::Scene;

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
