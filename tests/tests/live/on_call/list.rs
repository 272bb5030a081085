//! `list`.

use lagomorph::api::{Binding, NewQueue, Policy, Shovel, ShovelDestination, ShovelProtocol, ShovelSource};
use lagomorph::table::Kind;
use lagomorph_tests::live::{self, eventually};
use serde_json::json;

use super::{Said, Scene};

#[test]
#[ignore = "needs a broker"]
fn queues_are_counted_filtered_and_sorted() {
    let scene = Scene::new();
    for (name, messages) in [("a.few", 2), ("a.many", 10), ("b", 5), ("=1+1", 0)] {
        scene.fill(NewQueue::classic(name), messages);
    }
    let listed = scene.json("list queues --match '^a' --sort messages --columns name,messages");
    assert_eq!(listed, json!([{"name": "a.many", "messages": 10}, {"name": "a.few", "messages": 2}]));
    let listed = scene.json("list queues --where 'name=^[ab]' --sort ready --reverse --top 2 --columns name");
    assert_eq!(listed, json!([{"name": "a.few"}, {"name": "b"}]));
    assert_eq!(scene.json("list queues")[0]["rate_in"], json!(null));

    let csv = scene.run("list queues --match '=|b' --columns name,messages,rate_out --format csv").out;
    assert!(csv.starts_with("name,messages,rate_out\n'=1+1,0,\nb,5,"), "{csv}");
    let misspelt = scene.run("list queues --sort mesages");
    assert!(misspelt.code == 2 && misspelt.errors.contains("Did you mean `messages`?"), "{misspelt:?}");
    let nowhere = Said::by(&mut live::shell("lagomorph list shovels --vhost lagomorph-nowhere"));
    assert!(nowhere.code == 3 && nowhere.errors.contains("does not exist"), "{nowhere:?}");
}

#[test]
#[ignore = "needs a broker"]
fn names_stay_text_on_a_terminal() {
    let scene = Scene::new();
    scene.fill(NewQueue::classic("red\u{1b}[31m"), 0);
    let table = scene.run("list queues").out;
    assert!(table.contains(r"red\u{1b}[31m") && !table.contains('\u{1b}'), "{table}");
}

#[test]
#[ignore = "needs a broker"]
fn a_narrow_terminal_keeps_the_sorted_column_and_the_true_total() {
    let scene = Scene::new();
    for name in ["a-queue-whose-name-takes-half-the-line", "b", "c"] {
        scene.fill(NewQueue::classic(name), 0);
    }
    let on_a_terminal = |line: &str| {
        let line = format!("stty cols 60 rows 24; lagomorph {line} --vhost {}", scene.vhost.name());
        Said::by(live::shell(r#"script -qec "$LINE" /dev/null"#).env("LINE", line)).out
    };
    assert!(!on_a_terminal("list queues").contains("OUT/S"));
    assert!(on_a_terminal("list queues --sort rate_out").contains("OUT/S"));
    assert!(on_a_terminal("watch --once --top 2").contains("2 of 3 queues"));
}

mod slow {
    use super::*;

    /// The columns that the scene gives no value to.
    const UNSET: [&str; 8] = [
        "operator_policy",
        "reason",
        "dest_exchange",
        "src_exchange",
        "description",
        "default_queue_type",
        "limits",
        "tags",
    ];

    #[test]
    #[ignore = "needs a broker"]
    fn every_column_of_every_kind_has_a_value_and_no_secret() {
        let scene = Scene::new();
        let user = scene.vhost.user(&["monitoring"]);
        scene.fill(NewQueue::quorum("jobs"), 3);
        scene.fill(NewQueue::classic("moved"), 0);
        scene.vhost.bindings().declare(&Binding::to_queue("amq.fanout", "jobs")).call().unwrap();
        scene.vhost.policies().put(&Policy::new("cap", ".*").set("max-length", 9)).call().unwrap();
        let uri = format!("{}/{}", live::amqp_url(), scene.vhost.name());
        let source = ShovelSource::queue(ShovelProtocol::Amqp091, &uri, "moved");
        let destination = ShovelDestination::queue(ShovelProtocol::Amqp091, &uri, "jobs");
        scene.vhost.shovels().put(&Shovel::new("mover", source, destination)).call().unwrap();
        let _client = scene.client("worker", &["jobs:ack", "replies:own"]);
        let login = format!(":{}@", live::login().1);

        for kind in Kind::ALL {
            let line = format!("list {kind}");
            for column in kind.columns().iter().filter(|column| !UNSET.contains(&column.name)) {
                eventually(&format!("{} of {kind}", column.name), || {
                    scene.json(&line).as_array()?.iter().find(|row| !row[column.name].is_null()).map(drop)
                });
            }
            let text = scene.run(&format!("{line} --columns all")).out;
            assert!(!text.contains(&login) && !text.contains("hash"), "{text}");
        }

        for kind in [
            "queues",
            "exchanges",
            "bindings",
            "consumers",
            "connections",
            "channels",
            "policies",
            "shovels",
            "vhosts",
            "nodes",
        ] {
            let mut command = scene.command(&format!("list {kind}"));
            let said = Said::by(command.env("RABBITMQ_USER", &user.name).env("RABBITMQ_PASS", &user.password));
            assert!(said.code == 0 && said.out.lines().count() > 1, "{kind}: {said:?}");
        }
    }
}
