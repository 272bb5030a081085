//! Three nodes, of which one stops.

use std::path::PathBuf;

use lagomorph::api::QueueDefinition;
use lagomorph::{Config, Credentials, blocking};
use lagomorph_tests::live::{self, TestVhost, ctl};
use serde_json::json;

use super::{Afterwards, Report, clients, queue, status_as};

#[test]
#[ignore = "needs a cluster"]
fn a_stopped_node_shows_through_each_of_the_others() {
    let urls = live::variable("LAGOMORPH_TEST_CLUSTER_URLS");
    let urls: Vec<_> = urls.split(',').collect();
    let vhost = TestVhost::new("nodes");
    let watcher = vhost.user(&["monitoring"]);
    let through = |url: &str| Report::of(status_as(&watcher, &vhost).env("RABBITMQ_API_URL", url));

    let last = blocking::client(Config::new(urls[2], Credentials::password("guest", "guest")).unwrap()).unwrap();
    let last = last.vhost(vhost.name());
    for (name, arguments) in [
        ("local", json!({"x-queue-type": "classic"})),
        ("pair", json!({"x-queue-type": "quorum", "x-quorum-initial-group-size": 2})),
    ] {
        let mut queue = QueueDefinition::new(name);
        queue.durable = true;
        queue.arguments = serde_json::from_value(arguments).unwrap();
        last.queues().declare(queue).call().unwrap();
    }
    queue(&vhost, "trio", json!({"x-queue-type": "quorum"}), 2);
    queue(&vhost, "wedged", json!({"x-queue-type": "quorum"}), 5);
    let _consumer = clients(&vhost, &["hang:wedged"]);
    for url in &urls {
        live::eventually("each node to tell the same", || {
            (through(url).verdicts() == ["consumers-stuck wedged", "queue-unconsumed trio"]).then_some(())
        });
    }

    let name = last.overview().call().unwrap().node.unwrap();
    let port = name.trim_start_matches("node").trim_end_matches("@localhost");
    let folder = PathBuf::from(live::variable("LAGOMORPH_TEST_NODE_DIR")).with_file_name(port);
    let _start_again = Afterwards(|| ctl(&folder, &["start_app"]));
    ctl(&folder, &["stop_app"]);
    for url in &urls[..2] {
        let report = live::eventually("the loss to show", || {
            let report = through(url);
            println!("{:?}", report.verdicts());
            let is_told = ["local", "pair", "trio"].iter().all(|queue| report.message("node-down", queue).is_some());
            is_told.then_some(report)
        });
        println!("{:#}", report.json);
        assert_eq!((report.code, &report.json["summary"]["running_nodes"]), (Some(1), &json!(2)));
        assert!(report.message("node-down", &name).unwrap().contains("so queue `local` can take and deliver nothing"));
        assert!(report.message("node-down", "pair").unwrap().contains("for lack of a majority"));
        assert!(report.message("node-down", "trio").unwrap().contains("the next loss would cost the majority"));
        assert!(report.skips("queue-unconsumed", "`local`"));
    }
}
