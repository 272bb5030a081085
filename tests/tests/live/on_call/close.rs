//! `close`.

use lagomorph::api::NewQueue;
use serde_json::json;

use super::{Said, Scene};

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs a broker"]
    fn a_connection_that_has_only_just_opened_is_closed_with_the_reason() {
        let scene = Scene::new();
        scene.fill(NewQueue::classic("jobs"), 0);
        let client = scene.client("worker", &["jobs:ack"]);
        let user = lagomorph_tests::live::login().0;
        assert_eq!(scene.run(&format!("close --user {user}")).code, 1);
        assert_eq!(scene.json(&format!("close --user {user} --reason rotated --yes"))["closed"], 1);
        client.expect("closed: CONNECTION_FORCED - rotated");
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_dry_run_fails_for_a_user_who_sees_a_connection_and_may_not_close_it() {
        let scene = Scene::new();
        scene.fill(NewQueue::classic("jobs"), 0);
        let _client = scene.client("worker", &["jobs:ack"]);
        let watcher = scene.vhost.user(&["monitoring"]);
        for flag in ["--dry-run", "--yes"] {
            let said = Said::by(&mut scene.command_as(&watcher, &format!("close --connection worker {flag}")));
            assert_eq!(said.code, 3, "{said:?}");
        }
        assert_eq!(scene.run("close --connection worker --dry-run").code, 0);
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_peek_says_that_consumers_may_hold_what_it_looks_for() {
        let scene = Scene::new();
        scene.fill(NewQueue::classic("jobs"), 1);
        assert_eq!(scene.run("messages peek --queue jobs").errors, "");
        let _stuck = scene.client("stuck", &["jobs:hold"]);
        let said = scene.run("messages peek --queue jobs");
        assert!(said.code == 0 && said.errors.contains("stop the consumers"), "{said:?}");
    }

    #[test]
    #[ignore = "needs a broker"]
    fn only_the_consumers_of_a_queue_go_and_their_losses_are_shown() {
        let scene = Scene::new();
        scene.fill(NewQueue::classic("jobs"), 3);
        scene.fill(NewQueue::classic("mail"), 0);
        let stuck = scene.client("stuck", &["jobs:hold", "mail:ack", "replies:own"]);
        let other = scene.client("other", &["mail:ack"]);

        let preview = scene.json("close --consumers-of jobs --dry-run");
        assert_eq!(preview["connections"].as_array().unwrap().len(), 1, "{preview}");
        assert_eq!(preview["connections"][0]["consumes"], json!(["jobs", "mail"]));
        assert_eq!(preview["deleted_queues"], json!([{"vhost": scene.vhost.name(), "name": "replies", "messages": 1}]));

        assert_eq!(scene.json("close --consumers-of jobs --yes")["closed"], 1);
        stuck.expect("closed:");
        assert_eq!(scene.depth("jobs"), 3);
        assert_eq!(scene.run("close --connection nobody --yes").code, 2);
        assert_eq!(scene.json("close --connection other --yes")["closed"], 1);
        other.expect("closed:");
    }
}
