use lagomorph::amqp::Message;
use lagomorph::api::{AfterFetch, Definitions, DeleteIf, NewMessage};
use lagomorph::declare::{Binding, DeliveryMode, Design, Exchange, Fetched, Retry};
use serde_json::{Value, json};

use super::*;

fn design() -> Design {
    let everything = Exchange::topic("everything").binding(Binding::new("amq.topic", "#"));
    let invoices = Queue::new("invoices")
        .exchange(Exchange::topic("events").binding(Binding::new(everything, "order.#")))
        .routing_key("order.*.paid")
        .binding(Binding::new(Exchange::headers("tenants"), "").argument("tenant", 7))
        .expires(Duration::from_secs(600))
        .message_ttl(Duration::from_millis(90_500))
        .max_length(9)
        .max_length_bytes(1 << 33)
        .max_priority(5);
    let mut design = Design::from(&Retry::new(Queue::quorum("orders").exchange("events"), Duration::from_secs(5)));
    design.queues.push(invoices);
    design
}

fn objects(definitions: Definitions) -> [Vec<String>; 3] {
    let all = json!(definitions);
    ["exchanges", "queues", "bindings"].map(|section| {
        let mut objects: Vec<_> = all[section].as_array().unwrap().iter().map(Value::to_string).collect();
        objects.sort();
        objects
    })
}

#[test]
#[ignore = "needs a broker"]
fn both_protocols_make_what_the_definitions_say() {
    let (by_amqp, by_http, design) = (Shop::new(), Shop::new(), design());
    by_amqp.amqp.declare(&design).call().unwrap();
    by_http.http.declarations().declare(&design).call().unwrap();
    for shop in [by_amqp, by_http] {
        // Each must also take the other's objects for the same.
        shop.http.declarations().declare(&design).call().unwrap();
        shop.amqp.declare(&design).call().unwrap();
        assert_eq!(
            objects(shop.http.export_vhost_definitions().call().unwrap()),
            objects(design.definitions().unwrap())
        );
    }
}

#[test]
#[ignore = "needs a broker"]
fn values_work_over_http() {
    let shop = Shop::new();
    let (http, events) = (shop.http.declarations(), Exchange::new("events").delivery_mode(DeliveryMode::Persistent));
    let (queue, mirror, binding) =
        (Queue::new("q").exchange(&events), Exchange::new("mirror"), Binding::new(&events, ""));
    assert_eq!(http.declare_queue(&queue).call().unwrap(), "q");
    assert_eq!(http.declare_queue(&Queue::new("theirs").no_declare()).call().unwrap(), "theirs");
    assert!(!shop.has_queue("theirs") && http.declare_queue(&Queue::server_named()).call().is_err());
    let publish = || {
        http.publish(&events, &NewMessage::new("", "a").property("content_type", "Text/Plain; charset=utf-8"))
            .call()
            .unwrap()
    };
    let get = |accept| http.fetch(&queue, AfterFetch::Remove, accept).call().unwrap();
    assert!(publish() && matches!(get(&["application/json"]), Fetched::Unaccepted { requeued: true, .. }));
    assert!(http.delete_queue_if(&queue, DeleteIf::Empty).call().is_err());
    assert_eq!(get(&["text/plain"]).accepted().unwrap().properties["delivery_mode"], 2);
    assert!(matches!(get(&[]), Fetched::Empty) && publish());
    http.purge(&queue).call().unwrap();
    http.unbind(&queue, &binding).call().unwrap();
    assert!(!publish());
    http.declare_exchange(&mirror).call().unwrap();
    http.bind(&mirror, &binding).call().unwrap();
    assert!(http.delete_exchange_if_unused(&events).call().is_err());
    http.unbind(&mirror, &binding).call().unwrap();
    http.delete_exchange_if_unused(&events).call().unwrap();
    http.delete_queue_if(&queue, DeleteIf::EmptyAndUnused).call().unwrap();
    assert!(!shop.has_queue("q"));
}

#[test]
#[ignore = "needs a broker"]
fn values_work_over_amqp() {
    let shop = Shop::new();
    let (amqp, events) = (&shop.amqp, Exchange::new("events").delivery_mode(DeliveryMode::Persistent));
    let (queue, mirror, binding) =
        (shop.declared(Queue::new("q").exchange(&events)), Exchange::new("mirror"), Binding::new(&events, ""));
    let message = Message::json(&1).unwrap();
    (0..4).for_each(|_| amqp.publish(&events, "", &message).call().unwrap());
    assert!(matches!(amqp.fetch(&queue, &["text/plain"]).call().unwrap(), Fetched::Unaccepted { .. }));
    let got = amqp.fetch(&queue, &["application/json"]).call().unwrap().accepted().unwrap();
    assert!(got.redelivered() && got.properties()["delivery_mode"] == 2);
    got.ack().call().unwrap();
    drop(amqp.fetch(&queue, &[]).call().unwrap());
    shop.await_depth("q", 3);
    assert_eq!(kind(amqp.delete_queue_if(&queue, DeleteIf::Empty)), AmqpErrorKind::PreconditionFailed);
    assert_eq!(kind(amqp.declare_queue(&queue.clone().max_length(1))), AmqpErrorKind::Conflict);
    assert_eq!(amqp.purge(&queue).call().unwrap(), 3);
    amqp.publish(&events, "", &message).call().unwrap();
    amqp.unbind(&queue, &binding).call().unwrap();
    assert_eq!(kind(amqp.publish(&events, "", &message)), AmqpErrorKind::Unroutable);
    amqp.declare_exchange(&mirror).call().unwrap();
    amqp.bind(&mirror, &binding).call().unwrap();
    assert_eq!(kind(amqp.delete_exchange_if_unused(&events)), AmqpErrorKind::PreconditionFailed);
    amqp.unbind(&mirror, &binding).call().unwrap();
    amqp.delete_exchange_if_unused(&events).call().unwrap();
    assert_eq!(amqp.delete_queue(&queue).call().unwrap(), 1);

    let [one, other] = [(); 2].map(|()| amqp.declare_queue(&Queue::server_named()).call().unwrap());
    assert!(one.starts_with("amq.gen-") && one != other);
    assert_eq!(kind(connect(&shop.http).purge(&Queue::new(one))), AmqpErrorKind::Locked);
    let long = "x".repeat(256);
    let refused = [
        amqp.purge(&Queue::server_named()).call().err(),
        amqp.declare_queue(&Queue::new(&long)).call().err(),
        amqp.declare_queue(&Queue::new("a\nb")).call().err(),
        amqp.publish(&mirror, "", Message::new("").with_header(&long, 1)).call().err(),
        amqp.publish(&mirror, "", Message::new("").with_header("big", "x".repeat(200_000))).call().err(),
    ];
    assert!(refused.iter().all(|error| matches!(error, Some(lagomorph::Error::InvalidInput(_)))), "{refused:?}");
    assert!(shop.has_queue(&other), "the connection broke");
}

#[test]
#[ignore = "needs a broker"]
fn a_declaration_is_skipped_unless_it_can_vanish_or_was_undone() {
    let shop = Shop::new();
    let is_made_again = |queue: &Queue, between: &dyn Fn()| {
        shop.declare(queue);
        shop.http.queues().delete(&queue.name).call().unwrap();
        between();
        shop.declare(queue);
        shop.has_queue(&queue.name)
    };
    assert!(!is_made_again(&Queue::new("lasting").exchange("events"), &|| ()));
    assert!(is_made_again(&Queue::new("a").auto_delete(), &|| ()));
    assert!(is_made_again(&Queue::new("b").expires(PATIENCE), &|| ()));
    assert!(is_made_again(&Queue::new("c").exchange(Exchange::new("fleeting").auto_delete()), &|| ()));
    assert!(is_made_again(&Queue::new("d"), &|| _ = shop.amqp.delete_queue(&Queue::new("d")).call().unwrap()));
    assert!(is_made_again(&Queue::new("e").exchange("x"), &|| shop.amqp.delete_exchange(&"x".into()).call().unwrap()));
}

#[test]
#[ignore = "needs a broker"]
fn a_refused_login_is_prompt_and_no_log_has_the_password() {
    let (shop, log) = (Shop::new(), tempfile::NamedTempFile::new().unwrap());
    let (user, file) = (shop.http.user(&[]), std::sync::Arc::new(log.reopen().unwrap()));
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(file).finish();
    tracing::subscriber::with_default(subscriber, || {
        let config = Config::new(&shop.url()).unwrap().with_login(&user.name, &*user.password);
        assert_eq!(
            kind(amqp::connect(config.clone().with_login("nobody", &*user.password))),
            AmqpErrorKind::AccessRefused
        );
        assert_eq!(kind(amqp::connect(config.clone().with_vhost("nowhere"))), AmqpErrorKind::AccessRefused);
        assert_eq!(
            kind(amqp::connect(config).call().unwrap().declare_queue(&"q".into())),
            AmqpErrorKind::AccessRefused
        );
    });
    let log = std::fs::read_to_string(log).unwrap();
    assert!(log.contains("connecting") && !log.contains(&user.password));
}
