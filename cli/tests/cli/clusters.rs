//! `--cluster` and `[clusters]`.

use lagomorph_tests::server::Server;
use rstest::rstest;
use serde_json::json;

use crate::support::{Sandbox, run};

const EU: &str = "
vhosts: [{name: shop}]
exchanges: [{vhost: shop, name: events, type: topic, durable: true}]
queues: [{vhost: shop, name: outbox, durable: true}]
bindings: [{vhost: shop, source: events, destination: outbox, destination_type: queue, routing_key: 'order.#'}]
parameters:
  - {vhost: shop, component: shovel, name: to-us, value: {src-uri: 'amqp:///shop', src-queue: outbox,
     dest-uri: 'amqp://mq.us.example', dest-exchange: events}}
";

/// It names no vhost, so it is in `/` whichever vhost a command asks about.
const US: &str = "
exchanges: [{name: events, type: topic, durable: true}]
queues: [{name: outbox, durable: true}]
bindings: [{source: events, destination: outbox, destination_type: queue, routing_key: '#.paid'}]
parameters:
  - {component: shovel, name: to-eu, value: {src-uri: 'amqp://', src-queue: outbox,
     dest-uri: 'amqp://eu/shop', dest-exchange: events}}
";

const CLUSTERS: &str = "
[clusters.eu]
source = 'eu.yaml'
[clusters.us]
source = 'us west.yaml'
hosts = ['mq.us.example']
";

fn estate() -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("mq")).unwrap();
    sandbox.write("mq/eu.yaml", EU);
    sandbox.write("mq/us west.yaml", US);
    sandbox.write("mq/lagomorph.toml", CLUSTERS);
    sandbox
}

#[rstest]
#[case("--config mq/lagomorph.toml")]
#[case("--config mq/lagomorph.toml --cluster eu=mq/eu.yaml")]
fn a_loop_between_clusters_is_found_and_its_command_shows_it(#[case] flags: &str) {
    let sandbox = estate();
    let audit = sandbox.line(&format!("audit {flags}"));
    assert!(audit.code == 1 && audit.stdout.contains("= clusters: eu, us"), "{audit:?}");
    let command = audit.stdout.lines().find_map(|line| line.split_once("see it: lagomorph ")).unwrap().1;
    let trace = run(sandbox.command().args(shlex::split(command).unwrap()));
    assert!(trace.stdout.contains("LOOP") && trace.stdout.contains("in cluster `us`"), "{trace:?}");

    let finding = &sandbox.line(&format!("audit {flags} --format json")).json()["findings"][0];
    assert_eq!(finding["rule"], "message-loop");
    assert!(finding["witness"]["cluster"].is_string());
    assert!(finding["subjects"].as_array().unwrap().iter().all(|subject| subject["cluster"].is_string()));
}

#[test]
fn a_host_of_no_cluster_is_left_and_a_source_beats_the_file() {
    let sandbox = estate();
    let publish = "--vhost shop --exchange events --routing-key order.paid --format json";
    for source in ["--cluster eu=mq/eu.yaml", "mq/eu.yaml --config mq/lagomorph.toml"] {
        let trace = sandbox.line(&format!("trace {source} {publish}")).json();
        assert_eq!(trace["unknown"], json!(["leaves this cluster for `mq.us.example`"]));
        assert_eq!(trace["delivered_to"][0]["cluster"].is_string(), source.starts_with("--cluster"));
    }
}

#[rstest]
#[case("explain --cluster a=mq/eu.yaml --cluster b=mq/eu.yaml --queue outbox", "--in NAME chooses one")]
#[case("explain --cluster a=mq/eu.yaml --in b --queue outbox", "there is no cluster `b`. The clusters are `a`.")]
#[case("access mq/eu.yaml --vhost shop --queue outbox --in us", "there is no cluster `us` to choose")]
#[case("audit mq/eu.yaml --against mq/eu.yaml --in us", "there is no cluster `us` to choose")]
#[case("diff mq/eu.yaml mq/eu.yaml --in us", "there is no cluster `us` to choose")]
#[case("plan mq/eu.yaml --against mq/eu.yaml --in us", "there is no cluster `us` to choose")]
#[case("export mq/eu.yaml --in us", "there is no cluster `us` to choose")]
#[case("migrate mq/eu.yaml --queue outbox --type quorum --dry-run --in us", "there is no cluster `us` to choose")]
#[case("audit --cluster a=mq/eu.yaml --cluster a=mq/eu.yaml", "two clusters are named `a`")]
#[case("audit --config mq/lagomorph.toml --cluster mq.us.example=mq/eu.yaml", "claimed by two clusters")]
#[case("audit --cluster http://app:s3cret@mq/?a=b", "--cluster takes NAME=SOURCE")]
#[case("audit --cluster a=app:s3cret@mq", "cluster `a`: the source is not a file")]
#[case("audit --cluster a=- --cluster b=-", "only one cluster can be read from standard input")]
#[case("audit mq/eu.yaml --cluster a=mq/eu.yaml", "cannot be used with")]
fn a_slip_is_named(#[case] line: &str, #[case] complaint: &str) {
    let ran = estate().line(line);
    assert!(ran.code == 2 && ran.stderr.contains(complaint) && !ran.stderr.contains("s3cret"), "{ran:?}");
}

const GUEST: &str = "Basic Z3Vlc3Q6Z3Vlc3Q=";
const APP: &str = "Basic YXBwOnB3";

/// `URL` is a broker that refuses every login, so the command stops at it, and never reaches `OTHER`.
#[rstest]
#[case("--cluster a=URL --cluster b=OTHER", "RABBITMQ_USER=app RABBITMQ_PASS=pw", GUEST)]
#[case("--cluster a=URL", "RABBITMQ_USER=app RABBITMQ_PASS=pw", APP)]
#[case("--cluster a=URL", "RABBITMQ_API_URL=OTHER RABBITMQ_USER=app RABBITMQ_PASS=pw", GUEST)]
#[case("--cluster a=URL --cluster b=OTHER", "RABBITMQ_API_URL=URL RABBITMQ_USER=app RABBITMQ_PASS=pw", APP)]
#[case("--cluster a-1=URL --cluster b=OTHER", "RABBITMQ_USER_A_1=app RABBITMQ_PASS_A_1=pw RABBITMQ_API_TOKEN=t", APP)]
#[case("--cluster a=URL --cluster b=OTHER", "RABBITMQ_USER_B=app RABBITMQ_PASS_B=pw", GUEST)]
#[case("--cluster a=URL --cluster b=OTHER --username app --password pw", "", APP)]
#[case("--cluster a=URL --url OTHER --username app --password pw", "", GUEST)]
#[case("--config urls.toml --username app --password pw", "RABBITMQ_USER=app RABBITMQ_PASS=pw", GUEST)]
fn a_login_goes_only_to_the_broker_that_it_is_for(#[case] flags: &str, #[case] variables: &str, #[case] sent: &str) {
    let [broker, other] =
        [(); 2].map(|()| Server::always(401, r#"{"error":"not_authorized","reason":"Not_Authorized"}"#));
    let filled = |text: &str| text.replace("=URL", &format!("={}", broker.url)).replace("OTHER", &other.url);
    let sandbox = Sandbox::new();
    sandbox.write("urls.toml", format!("clusters.a.source = '{}'", broker.url));
    let variables = filled(variables);
    let mut command = sandbox.command();
    command.envs(variables.split_whitespace().filter_map(|variable| variable.split_once('=')));
    let ran = run(command.arg("audit").args(filled(flags).split_whitespace()));
    assert!(ran.code == 3 && ran.stderr.contains("RABBITMQ_USER_NAME"), "{ran:?}");
    assert_eq!(broker.received()[0].headers["authorization"], sent);
    assert!(other.received().is_empty());
}
