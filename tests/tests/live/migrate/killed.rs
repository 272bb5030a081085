//! Runs that are killed, aborted, or cut off by a restart.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lagomorph::amqp::{self, Migrator};
use lagomorph::api::{Parameter, QueueType};
use lagomorph::error::TransportError;
use lagomorph::migrate::{Changes, Outcome};
use lagomorph::transport::{self, AsyncTransport, Response};
use lagomorph_tests::live;
use lapin::BasicProperties;
use rstest::rstest;
use serde_json::json;

use super::scene::{Scene, assert_comes_first, duplicates, expect};

const TO_QUORUM: &str = "migrate --queue orders --type quorum --yes";

/// Starts the command, and returns once it says that it has begun a phase.
pub fn start_until(scene: &Scene, words: &str, phase: &str) -> std::process::Child {
    let mut child = scene.command(words).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.ends_with(phase)), "it never began {phase}");
    child
}

pub fn kill_in_phase(scene: &Scene, words: &str, phase: &str) {
    let mut child = start_until(scene, words, phase);
    child.kill().and_then(|()| child.wait()).unwrap();
}

/// A request to the management API.
pub struct Request {
    pub is_a_change: bool,
    pub route: String,
    pub body: String,
}

type Verdict = Arc<Mutex<dyn FnMut(&Request) -> bool + Send>>;

/// Tells of the first request that is fatal, once the broker has dealt with it, and never answers that.
struct Mortal {
    real: lagomorph::smol::Transport,
    is_fatal: Verdict,
    died: smol::channel::Sender<()>,
    /// Stands for a broker that has no users of its own.
    refuses_users: bool,
}

impl AsyncTransport for Mortal {
    async fn send(&self, request: transport::Request) -> Result<Response, TransportError> {
        let is_a_change = request.http.method() != http::Method::GET;
        let route = format!("{} {}", request.http.method(), request.route);
        if self.refuses_users && route.starts_with("PUT users/") {
            return Ok(http::Response::builder().status(400).body("{}".into()).unwrap());
        }
        let body = String::from_utf8_lossy(request.http.body()).into();
        let response = self.real.send(request).await;
        if self.is_fatal.lock().unwrap()(&Request { is_a_change, route, body }) {
            self.died.send(()).await.unwrap();
            std::future::pending::<()>().await;
        }
        response
    }

    async fn sleep(&self, duration: Duration) {
        self.real.sleep(duration).await;
    }
}

/// Migrates `orders` to a quorum queue. There is no outcome if the run is dropped at a fatal request.
fn run(scene: &Scene, is_fatal: Verdict, refuses_users: bool) -> Option<Outcome> {
    let (died, death) = smol::channel::bounded(1);
    let real = lagomorph::smol::Transport::new(&live::config()).unwrap();
    let client = scene.vhost.over(Mortal { real, is_fatal, died, refuses_users });
    let survey = scene.vhost.migration_survey().call().unwrap();
    let migration = survey.plan("orders", &Changes::default().queue_type(QueueType::Quorum)).unwrap();
    let migrator = Migrator::new(&client, amqp::Config::new(&live::amqp_url()).unwrap());
    let killing = async { death.recv().await.ok().and(None) };
    smol::block_on(smol::future::or(async { Some(migrator.run(&migration).await.unwrap()) }, killing))
}

pub fn run_until(scene: &Scene, is_fatal: impl FnMut(&Request) -> bool + Send + 'static) {
    assert!(run(scene, Arc::new(Mutex::new(is_fatal)), false).is_none());
}

/// Kills each run after the first change that no earlier one has made in that phase, until one gets to the end.
pub fn kill_at_every_step(scene: &Scene) {
    let backlog = scene.seed(3000);
    let before = scene.surroundings();
    let traffic = scene.traffic();
    let mut made = BTreeSet::new();
    let mut phase = String::new();
    let is_new: Verdict = Arc::new(Mutex::new(move |request: &Request| {
        if request.route.starts_with("PUT global-parameters/") {
            phase.clone_from(&request.body);
        }
        // Every run makes the courier anew, with another password.
        let is_of_courier = request.route.contains("users/")
            || request.route.contains("/lagomorph.migrate.") && request.route.contains("permissions/");
        let context = if is_of_courier { String::new() } else { format!("{phase} {}", request.body) };
        request.is_a_change && made.insert(format!("{} {context}", request.route))
    }));
    let mut kills = 0;
    while run(scene, is_new.clone(), false).is_none() {
        kills += 1;
        assert!(kills < 300);
    }
    let confirmed = traffic.stop().undisturbed();

    assert_eq!((scene.surroundings(), scene.kind("orders")), (before, QueueType::Quorum));
    let found = scene.bodies("orders");
    assert_comes_first(&backlog, &found);
    let duplicates = duplicates(&[&backlog, &confirmed], &found);
    println!("{kills} kills, {} messages, {duplicates} duplicates", found.len());
    assert!(kills > 50 && duplicates <= 100);
}

mod slow {
    use super::*;

    /// No kill can be aimed between an exchange's deletion and the end of that request, so the test leaves the mark.
    #[test]
    #[ignore = "needs a broker"]
    fn the_mark_of_an_interrupted_deletion_is_not_left_behind() {
        let scene = Scene::new(json!({}));
        scene.seed(10);
        kill_in_phase(&scene, TO_QUORUM, "refilling");
        let gate = scene.vhost.exchanges().list().name_contains(".gate").call().unwrap().remove(0).name;
        let mark = Parameter::new(Parameter::DELETION_MARK, gate.replace(".gate", ".trial"), true);
        scene.vhost.parameters().put(&mark).call().unwrap();
        scene.run(TO_QUORUM, 0);
        assert!(scene.vhost.parameters().list(Parameter::DELETION_MARK).call().unwrap().is_empty());
    }

    #[rstest]
    #[ignore = "needs a broker"]
    fn an_abort_goes_back_until_the_swap(#[values("draining", "refilling")] phase: &str) {
        let scene = Scene::new(json!({}));
        let backlog = scene.seed(5000);
        let before = scene.surroundings();
        let traffic = scene.traffic();
        let mut child = start_until(&scene, TO_QUORUM, phase);
        live::eventually("some to move", || (phase != "draining" || scene.ready("orders") < 4900).then_some(()));
        child.kill().and_then(|()| child.wait()).unwrap();

        if phase == "draining" {
            assert!(scene.run(&format!("{TO_QUORUM} --abort"), 0).contains("aborted: queue `orders`"));
            assert_eq!(scene.kind("orders"), QueueType::Classic);
        } else {
            assert!(scene.run("migrate --queue orders --abort --yes", 1).contains("cannot be aborted"));
            assert!(
                scene
                    .run("migrate --queue orders --type classic --set x-max-length=9 --yes", 1)
                    .contains("another definition")
            );
            scene.run("migrate --queue orders --yes", 0);
        }
        let confirmed = traffic.stop().undisturbed();
        assert_eq!(scene.surroundings(), before);
        let found = scene.bodies("orders");
        assert_comes_first(&backlog, &found);
        assert!(duplicates(&[&backlog, &confirmed], &found) <= 100);
        assert!(scene.run("migrate --queue orders --abort --yes", 0).contains("nothing to abort"));
    }

    #[test]
    #[ignore = "needs a broker"]
    fn two_runs_cannot_work_on_one_queue() {
        let scene = Scene::new(json!({}));
        let backlog = scene.seed(100);
        let first = start_until(&scene, TO_QUORUM, "preparing");
        assert!(live::signal("STOP", first.id()));
        let second = scene.command(TO_QUORUM).output().unwrap();
        assert!(live::signal("CONT", first.id()));
        assert!(expect(second, 1).contains("another run is migrating it"));
        expect(first.wait_with_output().unwrap(), 0);
        assert_eq!(scene.bodies("orders"), backlog);
    }

    #[test]
    #[ignore = "needs a broker"]
    fn with_no_user_of_its_own_only_a_foreign_user_id_moves_to_a_header() {
        let mut scene = Scene::new(json!({}));
        let signed = |user: &str| (user.as_bytes().to_vec(), BasicProperties::default().with_user_id(user.into()));
        scene.send("events", "order.own", [signed("guest")]);
        let (user, url) = scene.application();
        scene.amqp_url = url;
        scene.send("events", "order.foreign", [signed(&user.name)]);
        let before = scene.surroundings();

        let outcome = run(&scene, Arc::new(Mutex::new(|_: &Request| false)), true).unwrap();
        assert_eq!((outcome.is_complete(), outcome.tally.altered, scene.surroundings()), (true, 1, before));
        let found = scene.take_all("orders");
        assert_eq!(Vec::from_iter(found.iter().map(|own| own.properties.user_id().is_some())), [true, false]);
        assert!(found[1].properties.headers().as_ref().unwrap().contains_key("x-lagomorph-user-id"));
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_kill_at_every_step_loses_nothing() {
        kill_at_every_step(&Scene::new(json!({})));
    }

    #[rstest]
    #[case::one_by_one(30_000)]
    #[case::in_bundles(90_000)]
    #[ignore = "needs a broker"]
    fn kills_while_messages_move_lose_nothing(#[case] depth: usize) {
        let scene = Scene::new(json!({"x-queue-type": "quorum"}));
        let backlog = scene.seed(depth);
        let before = scene.surroundings();
        let traffic = scene.traffic();
        let mut random = fastrand::Rng::with_seed(live::seed());
        let command = "migrate --queue orders --type classic --yes";
        for phase in ["draining"; 4].into_iter().chain(["refilling"; 4]) {
            let mut child = start_until(&scene, command, phase);
            std::thread::sleep(Duration::from_millis(random.u64(300..600)));
            child.kill().and_then(|()| child.wait()).unwrap();
        }
        scene.run(command, 0);
        let confirmed = traffic.stop().undisturbed();
        assert_eq!(scene.surroundings(), before);
        let found = scene.bodies("orders");
        assert_comes_first(&backlog, &found);
        assert!(duplicates(&[&backlog, &confirmed], &found) <= 8 * 100);
    }

    #[test]
    #[ignore = "needs a broker"]
    fn an_abort_keeps_the_order_for_a_single_active_consumer() {
        let scene = Scene::new(json!({"x-single-active-consumer": true}));
        let backlog = scene.seed(10_000);
        let mut child = start_until(&scene, TO_QUORUM, "draining");
        live::eventually("some to move", || (scene.ready("orders") < 9800).then_some(()));
        child.kill().and_then(|()| child.wait()).unwrap();
        let consumer = scene.start("consume", json!({"queue": "orders", "hold": true, "prefetch": 1}));
        scene.run("migrate --queue orders --abort --yes", 0);
        consumer.stop();
        assert_comes_first(&backlog, &scene.bodies("orders"));
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_queue_that_expires_keeps_its_consumers_while_no_run_is_at_work() {
        let scene = Scene::new(json!({"x-expires": 5000}));
        let options = json!({"queue": "orders", "pause": 0.1, "bind": ["events", "order.#"]});
        let consumer = scene.start("consume", options);
        let backlog = scene.seed(10_000);
        let command = format!("{TO_QUORUM} --pause-clients");
        for phase in ["draining", "refilling"] {
            let mut child = start_until(&scene, &command, phase);
            std::thread::sleep(Duration::from_millis(700));
            assert!(live::signal("INT", child.id()));
            assert_eq!(child.wait().unwrap().code(), Some(130));
            std::thread::sleep(Duration::from_secs(7));
        }
        assert!(!scene.run(&command, 0).contains("had gone"));
        duplicates(&[&backlog], &[consumer.stop().received, scene.bodies("orders")].concat());
    }

    mod restart {
        use super::*;

        #[rstest]
        #[ignore = "needs a broker"]
        fn a_run_goes_on_by_itself(#[values("draining", "refilling")] phase: &str) {
            let scene = Scene::new(json!({}));
            let backlog = scene.seed(20_000);
            let before = scene.surroundings();
            let traffic = scene.traffic();
            let child = start_until(&scene, TO_QUORUM, phase);
            live::restart_broker(|| {});
            let output = expect(child.wait_with_output().unwrap(), 0);
            let confirmed = traffic.stop().confirmed;
            assert!(output.contains("has happened in this migration"), "{output}");
            assert_eq!((scene.surroundings(), scene.kind("orders")), (before, QueueType::Quorum));
            let found = scene.bodies("orders");
            assert_comes_first(&backlog, &found);
            assert!(duplicates(&[&backlog, &confirmed], &found) <= 100);
        }

        #[test]
        #[ignore = "needs a broker"]
        fn the_gap_stays_closed() {
            let scene = Scene::new(json!({}));
            let backlog = scene.seed(10);
            crate::migrate::by_name::open_the_gap(&scene);
            live::restart_broker(|| {});
            let mut publisher = scene.start("publish", json!({"name": "idle", "silent": true}));
            publisher.send_one("orders");
            assert!(publisher.stop().confirmed.is_empty());
            scene.run(TO_QUORUM, 0);
            assert_eq!(scene.bodies("orders"), backlog);
        }
    }
}
