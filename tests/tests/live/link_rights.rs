//! The rule `shovel-refused`, against shovels and federation links that really run or do not.

mod slow {
    use std::time::Duration;

    use lagomorph::api::{
        Binding, ExchangeDefinition, ExchangeType, NewMessage, NewQueue, Parameter, Permission, Policy,
    };
    use lagomorph_analysis::{AuditOptions, Loader};
    use lagomorph_tests::live::{self, TestUser, TestVhost, eventually};
    use serde_json::json;

    /// What the user's end of a link is.
    #[derive(Debug, Clone, Copy, PartialEq)]
    enum End {
        FromQueue,
        FromExchange,
        ToQueue,
        ToExchange,
        Upstream,
    }

    /// One link between a queue or an exchange in the user's vhost, and its namesake in another.
    struct Case {
        name: String,
        end: End,
        protocol: &'static str,
        patterns: [&'static str; 3],
        user: TestUser,
    }

    const PATTERNS: [[&str; 3]; 8] = [
        ["", "", "^c"],
        ["", "^c", ""],
        ["", "default", ""],
        ["", ".*", ".*"],
        [".*", "", ".*"],
        [".*", ".*", "^c"],
        ["^amq.gen", "^amq.gen", "^amq.gen|^c"],
        ["^federation", "^federation", "^federation|^c"],
    ];

    fn address() -> String {
        live::amqp_url().rsplit_once('@').unwrap().1.to_owned()
    }

    impl Case {
        fn set_up(&self, guarded: &TestVhost, open: &TestVhost) {
            let Self { name, user, protocol, .. } = self;
            let [configure, write, read] = self.patterns;
            guarded
                .permissions()
                .put(&Permission::new(&user.name).configure(configure).write(write).read(read))
                .call()
                .unwrap();
            for vhost in [guarded, open] {
                vhost.queues().declare(NewQueue::classic(name)).call().unwrap();
                vhost.exchanges().declare(ExchangeDefinition::new(name, ExchangeType::Fanout)).call().unwrap();
                vhost.bindings().declare(&Binding::to_queue(name, name)).call().unwrap();
            }
            let separator = if *protocol == "amqp10" { "?hostname=vhost:" } else { "/" };
            let uri = format!("amqp://{}:{}@{}{separator}{}", user.name, user.password, address(), guarded.name());
            if self.end == End::Upstream {
                open.parameters().put(&Parameter::new(Parameter::UPSTREAM, name, json!({"uri": uri}))).call().unwrap();
                let mut policy = Policy::new(name, format!("^{name}$")).set(Parameter::UPSTREAM, name.as_str());
                policy.apply_to = lagomorph::api::ApplyTo::Exchanges;
                return open.policies().put(&policy).call().unwrap();
            }
            let [own, other] = if self.is_source() { ["src", "dest"] } else { ["dest", "src"] };
            let kind = if matches!(self.end, End::FromQueue | End::ToQueue) { "queue" } else { "exchange" };
            let mut value = json!({
                format!("{own}-uri"): uri,
                format!("{own}-protocol"): protocol,
                format!("{other}-uri"): format!("amqp:///{}", open.name()),
                format!("{other}-queue"): name,
            });
            match *protocol {
                "amqp10" => value[format!("{own}-address")] = format!("/{kind}s/{name}").into(),
                _ => value[format!("{own}-{kind}")] = name.as_str().into(),
            }
            open.parameters().put(&Parameter::new(Parameter::SHOVEL, name, value)).call().unwrap();
        }

        fn is_source(&self) -> bool {
            !matches!(self.end, End::ToQueue | End::ToExchange)
        }

        /// Sends one more message, and says whether any has got across.
        fn carries(&self, guarded: &TestVhost, open: &TestVhost) -> bool {
            let (from, to) = if self.is_source() { (guarded, open) } else { (open, guarded) };
            from.exchanges().publish(&self.name, &NewMessage::new("key", "body")).call().unwrap();
            to.queues().depth(&self.name).call().unwrap().unwrap().total() > 0
        }
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_link_is_reported_if_and_only_if_it_is_refused() {
        let (guarded, open) = (TestVhost::new("guarded"), TestVhost::new("open"));
        let mut kinds = Vec::from(
            [End::FromQueue, End::FromExchange, End::ToQueue, End::ToExchange, End::Upstream]
                .map(|end| (end, "amqp091")),
        );
        if live::version() >= (4, 2) {
            kinds.extend([End::FromQueue, End::ToQueue, End::ToExchange].map(|end| (end, "amqp10")));
            kinds.extend([End::FromQueue, End::FromExchange, End::ToExchange].map(|end| (end, "local")));
        }
        let mut cases = Vec::new();
        for (end, protocol) in kinds {
            for patterns in PATTERNS {
                cases.push(Case {
                    name: format!("c{}", cases.len()),
                    end,
                    protocol,
                    patterns,
                    user: guarded.user(&[]),
                });
            }
        }
        cases.iter().for_each(|case| case.set_up(&guarded, &open));

        let capture = live::client().capture().call().unwrap();
        assert!(!capture.to_json().contains(&cases[0].user.password));
        let findings = Loader::new()
            .local_host(address())
            .load_capture(&capture)
            .unwrap()
            .audit(&AuditOptions::default())
            .findings;
        let is_reported = |case: &&Case| {
            let mut own = findings.iter().filter(|finding| finding.rule == "shovel-refused");
            own.any(|finding| finding.subjects.iter().any(|subject| subject.name == case.user.name))
        };
        let (refused, allowed): (Vec<_>, Vec<_>) = cases.iter().partition(is_reported);
        for case in &allowed {
            let what = format!("{:?} over {} with {:?}", case.end, case.protocol, case.patterns);
            eventually(&what, || case.carries(&guarded, &open).then_some(()));
        }
        for _ in 0..2 {
            for case in &refused {
                assert!(
                    !case.carries(&guarded, &open),
                    "{:?} over {} with {:?}",
                    case.end,
                    case.protocol,
                    case.patterns
                );
            }
            std::thread::sleep(Duration::from_secs(2));
        }
        assert!(refused.len() >= 10 && allowed.len() >= 10, "{} and {}", refused.len(), allowed.len());
    }
}
