//! A plan that takes a right from a connected client.

mod slow {
    use futures_lite::future::block_on;
    use lagomorph::api::{NewQueue, Permission};
    use lagomorph_tests::live::{self, TestVhost, eventually};
    use lapin::{Connection, ConnectionProperties};
    use serde_json::json;

    use super::super::workspace::Workspace;

    #[test]
    #[ignore = "needs a broker"]
    fn only_a_right_that_is_in_use_gets_a_warning() {
        let vhost = TestVhost::new("cut-off");
        let user = vhost.user(&[]);
        for name in ["busy", "idle"] {
            vhost.queues().declare(NewQueue::classic(name)).call().unwrap();
        }
        vhost.permissions().put(&Permission::new(&user.name).read("busy|idle")).call().unwrap();
        let address = live::amqp_url().rsplit_once('@').unwrap().1.to_owned();
        let uri = format!("amqp://{}:{}@{address}/{}", user.name, user.password, vhost.name());
        let connection = block_on(Connection::connect(&uri, ConnectionProperties::default())).unwrap();
        let channel = block_on(connection.create_channel()).unwrap();
        let _consumer =
            block_on(channel.basic_consume("busy".into(), "".into(), Default::default(), Default::default())).unwrap();

        let workspace = Workspace::new();
        let plan = |read: &str| {
            workspace.write(
                "state.json",
                json!({"permissions": [{"user": user.name, "configure": "", "write": "", "read": read}]}),
            );
            workspace.run(&format!("plan state.json --vhost {}", vhost.name()))
        };
        let warned =
            eventually("the consumer to be seen", || Some(plan("^idle$")).filter(|ran| ran.shown.contains("warning:")));
        warned.ends(0, "will lose read on queue `busy`, which 1 connection").ends(0, "will lose `read` on `busy`");
        let quiet = plan("^busy$").ends(0, "will lose `read` on `idle`");
        assert!(!quiet.shown.contains("warning:"), "{quiet:?}");
    }
}
