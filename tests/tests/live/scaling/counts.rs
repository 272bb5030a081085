//! Depths and listings that one view of the broker, or one page, would get wrong.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use lagomorph::api::{Depth, ExchangeDefinition, ExchangeType, NewQueue};
use lagomorph::error::TransportError;
use lagomorph::transport::{BlockingTransport, Request, Response};
use lagomorph::{Client, blocking};
use lagomorph_tests::live::{self, TestVhost, eventually};
use serde_json::json;

use super::Shop;

mod slow {
    use super::*;

    mod restart {
        use super::*;

        #[test]
        #[ignore = "needs a broker"]
        fn a_leader_that_has_not_reported_yet_is_not_believed_to_be_empty() {
            let shop = Shop::new();
            let full = "é (a+b) *";
            for name in [full, "empty"] {
                shop.vhost.queues().declare(NewQueue::quorum(name)).call().unwrap();
            }
            shop.publish(full, 2);
            live::restart_broker(|| ());
            let client = shop.user.client();
            let first_depth_of = |name| eventually("a depth", || client.queues().depth(name).call().ok()?);
            assert_eq!(first_depth_of(full), Depth::new(2, 0));
            assert_eq!(first_depth_of("empty"), Depth::new(0, 0));
        }
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_depth_includes_pending_dead_letters() {
        let shop = Shop::new();
        let stuck = NewQueue::quorum("stuck")
            .message_ttl(Duration::ZERO)
            .dead_letter_exchange("amq.direct")
            .argument("x-overflow", "reject-publish")
            .argument("x-dead-letter-strategy", "at-least-once");
        shop.vhost.queues().declare(stuck).call().unwrap();
        shop.publish("stuck", 5);
        let depth = eventually("the dead letters to show", || {
            shop.vhost.queues().depth("stuck").call().unwrap().filter(|depth| depth.pending_dead_letters == 5)
        });
        assert_eq!((depth.ready, depth.total()), (0, 5));
        let output = shop.cli("watch --once --queue stuck").output().unwrap();
        let line = String::from_utf8_lossy(&output.stdout);
        assert!(line.contains("pending_dead_letters=5") && !line.contains("drains=empty"), "{output:?}");
    }
}

/// Before each request but the first, deletes the exchange that sorts first and makes one that sorts last.
struct Churning {
    transport: blocking::Transport,
    admin: blocking::Client,
    requests: AtomicUsize,
}

impl BlockingTransport for Churning {
    fn send(&self, request: Request) -> Result<Response, TransportError> {
        if let Some(number) = self.requests.fetch_add(1, Ordering::Relaxed).checked_sub(1) {
            self.admin.exchanges().delete(format!("x{number:04}")).call().unwrap();
            let last = ExchangeDefinition::new(format!("xz{number}"), ExchangeType::Direct);
            self.admin.exchanges().declare(last).call().unwrap();
        }
        self.transport.send(request)
    }

    fn sleep(&self, duration: Duration) {
        self.transport.sleep(duration);
    }
}

#[rstest::rstest]
#[ignore = "needs a broker"]
fn a_listing_skips_nothing_when_objects_come_and_go_between_pages(#[values(false, true)] is_filtered: bool) {
    let vhost = TestVhost::new("pages");
    let names: Vec<_> = (0..520).map(|number| format!("x{number:04}")).collect();
    let exchange = |name| json!({"vhost": vhost.name(), "name": name, "type": "direct", "durable": false, "auto_delete": false, "arguments": {}});
    live::import(&json!({"exchanges": Vec::from_iter(names.iter().map(exchange))})).unwrap();

    let transport = blocking::Transport::new(&live::config()).unwrap();
    let churning = Churning { transport, admin: vhost.clone(), requests: AtomicUsize::new(0) };
    let client = Client::new(live::config(), churning, 0).vhost(vhost.name());
    let listing = client.exchanges().list();
    let listed = if is_filtered { listing.name_matches("^x") } else { listing }.call().unwrap();

    assert!(client.transport().requests.load(Ordering::Relaxed) > 1);
    for name in &names[1..] {
        assert_eq!(listed.iter().filter(|exchange| exchange.name == *name).count(), 1, "{name}");
    }
}
