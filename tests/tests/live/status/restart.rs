//! Conditions of the whole node, which only a throwaway broker may be put in.

mod slow {
    use std::path::PathBuf;

    use lagomorph_tests::live::{self, TestVhost, ctl};
    use serde_json::{Value, json};

    use crate::status::{Afterwards, Report, clients, queue, status_as, status_of};

    fn node() -> PathBuf {
        live::variable("LAGOMORPH_TEST_NODE_DIR").into()
    }

    /// Restarts the broker with one more setting, until the guard is dropped.
    fn configure(line: &str) -> Afterwards<impl FnMut() + use<>> {
        let path = node().join("rabbitmq.conf");
        let original = std::fs::read_to_string(&path).unwrap();
        live::restart_broker(|| std::fs::write(&path, format!("{original}{line}\n")).unwrap());
        Afterwards(move || live::restart_broker(|| std::fs::write(&path, &original).unwrap()))
    }

    #[test]
    #[ignore = "needs a broker"]
    fn an_alarm_names_the_largest_queue_and_who_is_blocked() {
        let vhost = TestVhost::new("alarm");
        let watcher = vhost.user(&["monitoring"]);
        queue(&vhost, "heavy", json!({}), 3);
        let _publisher = clients(&vhost, &["publish:heavy"]);
        for (resource, command, tight, usual) in [
            ("memory", "set_vm_memory_high_watermark", "0.0001", "0.6"),
            ("disk", "set_disk_free_limit", "1000000GB", "50MB"),
        ] {
            let _clear = Afterwards(|| ctl(&node(), &[command, usual]));
            ctl(&node(), &[command, tight]);
            let report = live::eventually("the alarm", || {
                let report = Report::of(&mut status_as(&watcher, &vhost));
                let words = [&format!("has a {resource} alarm ("), "has blocked connection `127.0.0.1:", "`heavy`"];
                let says_all = |message: &str| words.iter().all(|own| message.contains(own));
                let is_told = report.findings().iter().any(|finding| says_all(finding["message"].as_str().unwrap()));
                is_told.then_some(report)
            });
            println!("{:#}", report.json);
            assert_eq!((report.code, &report.findings()[0]["rule"]), (Some(1), &json!("resource-alarm")));
        }
    }

    #[test]
    #[ignore = "needs a broker"]
    fn without_the_collector_consumers_are_unknown() {
        let _setting = configure("management_agent.disable_metrics_collector = true");
        let vhost = TestVhost::new("blind");
        queue(&vhost, "orders", json!({}), 2);
        let watcher = vhost.user(&["monitoring"]);
        let report = live::eventually("the depth, which the queue itself reports", || {
            let report = Report::of(&mut status_as(&watcher, &vhost));
            (report.json["summary"]["messages"]["ready"] == 2).then_some(report)
        });
        assert_eq!((report.code, report.verdicts()), (Some(0), vec![]), "{:#}", report.json);
        assert_eq!(report.json["summary"]["consumers"], Value::Null);
        for rule in ["queue-unconsumed", "consumers-stuck", "queue-filling", "publishes-dropped"] {
            assert!(report.skips(rule, "metrics collector"), "{rule}: {:#}", report.json);
        }
    }

    #[test]
    #[ignore = "needs a broker"]
    fn without_rates_a_working_consumer_is_not_stuck() {
        let _setting = configure("management.rates_mode = none");
        let vhost = TestVhost::new("rateless");
        queue(&vhost, "slow", json!({}), 12);
        queue(&vhost, "orders", json!({"x-max-length": 5000}), 0);
        let _clients = clients(&vhost, &["crawl:slow", "publish:orders"]);
        let report = live::eventually("the growth to show in the lengths", || {
            let report = Report::of(&mut status_of(&vhost));
            (report.verdicts() == ["queue-filling orders"]).then_some(report)
        });
        assert!(report.skips("consumers-stuck", "rates_mode"), "{:#}", report.json);
        assert_eq!(report.json["summary"]["rate_in"], Value::Null);
    }
}
