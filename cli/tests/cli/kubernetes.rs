//! Manifests and Helm values as sources. The real tools are in the live suite.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, run_with};

const SHOP: &str = include_str!("../../../fixtures/sources/manifests.yaml");
const DANGLING: &str = "{\n  \"queues\": [\n    {\"vhost\": \"/\", \"name\": \"nnn\", \"durable\": true,\n     \"arguments\": {\"x-dead-letter-exchange\": \"gone\"}}\n  ],\n  \"users\": [{\"name\": \"u\", \"password\": \"hunter2\", \"tags\": []}]\n}\n";

/// A resource for the cluster `mq`, unless its spec names another.
fn resource(kind: &str, name: &str, spec: &str) -> String {
    let cluster = if spec.contains("rabbitmqClusterReference") { "" } else { "rabbitmqClusterReference: {name: mq}, " };
    format!(
        "---\napiVersion: rabbitmq.com/v1beta1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{cluster}{spec}}}\n"
    )
}

fn queue(name: &str, more: &str) -> String {
    resource("Queue", &name.replace(['$', '{', '}'], ""), &format!("name: '{name}', durable: true, {more}"))
}

fn binding(source: &str, queue: &str, key: &str) -> String {
    resource(
        "Binding",
        source,
        &format!("source: '{source}', destination: '{queue}', destinationType: queue, routingKey: '{key}'"),
    )
}

fn secret(name: &str, data: &str) -> String {
    format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\nstringData: {{{data}}}\n")
}

fn on(file: &str, line: &str) -> Ran {
    run_with(&[("it.yaml", file)], line)
}

pub fn findings(ran: &Ran) -> Vec<Value> {
    let all = ran.json()["findings"].as_array().unwrap().clone();
    all.into_iter().filter(|own| own["severity"] != "note" || own["rule"] == "unresolved-value").collect()
}

pub fn rules(ran: &Ran) -> String {
    Vec::from_iter(findings(ran).iter().map(|finding| finding["rule"].as_str().unwrap())).join(" ")
}

#[test]
fn a_finding_points_into_the_file_in_its_words() {
    insta::assert_snapshot!(on(SHOP, "audit it.yaml --notes").stdout);
}

#[test]
fn a_directory_a_list_and_json_give_the_same_as_one_file() {
    let documents: Vec<Value> = serde_saphyr::from_multiple(SHOP).unwrap();
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("all")).unwrap();
    for (number, document) in documents.iter().enumerate() {
        sandbox.write(&format!("all/{number}.json"), format!("{document:#}"));
    }
    sandbox.write("all/Chart.yaml", "apiVersion: v2\nname: other");
    sandbox.write("all/alerts.yaml", "summary: {{ $labels.job }} is down");
    sandbox.write("all/people.yaml", "users: [{name: ann}]");
    sandbox.write("all/labels.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {labels: {a: b, a: c}}");
    sandbox.write("all/empty.yaml", "# nothing yet\n");
    sandbox.write("all/other.yaml", "apiVersion: scheduling.volcano.sh/v1beta1\nkind: Queue\nspec: {weight: 1}");
    sandbox.write(
        "list.yaml",
        serde_saphyr::to_string(&json!({"apiVersion": "v1", "kind": "List", "items": documents})).unwrap(),
    );
    sandbox.write("one.yaml", format!("---\n# only a comment\n---\n{SHOP}---\n"));
    let marked = |source: &str| {
        let found = findings(&sandbox.line(&format!("audit {source} --format json")));
        let at = &found[0]["location"];
        let text = sandbox.read(at["file"].as_str().unwrap());
        assert!(text.lines().nth(at["line"].as_u64().unwrap() as usize - 1).unwrap().contains("order.dlx"), "{at}");
        Vec::from_iter(found.into_iter().map(|mut finding| finding["fingerprint"].take()))
    };
    assert_eq!([marked("all"), marked("list.yaml")], [marked("one.yaml"), marked("one.yaml")]);
}

#[rstest]
#[case::quorum(resource("Queue", "q", "name: q, type: quorum"), "import-fails", "Set `spec.durable` to true")]
#[case::unsaid(resource("Queue", "q", "name: q"), "transient-by-default", "`spec.durable`")]
#[case::said(resource("Queue", "q", "name: q, durable: false"), "", "")]
#[case::yes(resource("Queue", "q", "name: q, durable: yes, type: quorum"), "", "")]
#[case::quoted(resource("Queue", "q", "name: q, durable: 'true'"), "import-fails", "without quotes")]
#[case::auto_delete(queue("q", "type: quorum, autoDelete: true"), "import-fails", "`spec.autoDelete`")]
#[case::snake_case(queue("q", "auto_delete: true"), "ignored-setting", "`spec.autoDelete`")]
#[case::stray(queue("q", "x-message-ttl: 5"), "ignored-setting", "`spec.arguments.x-message-ttl`")]
#[case::type_wins(queue("q", "type: classic, arguments: {x-queue-type: quorum, x-max-priority: 5}"), "", "")]
#[case::no_type(queue("q", "") + &resource("Binding", "b", "source: amq.topic, destination: q"), "import-fails", "`spec.destinationType`")]
#[case::one_name(queue("q", "") + &resource("Queue", "q", "name: other, durable: true"), "conflicting-declarations", "`metadata.name`")]
#[case::comment(queue("q", "") + "---\napiVersion: rabbitmq.com/v1beta1\nkind: Binding\nspec:\n  {source: amq.topic, destination: q, destinationType: queue, routingKey: #\n  }", "ignored-setting", "in quotes")]
#[case::comma(resource("Shovel", "s", "name: s, srcQueue: a, uriSecret: {name: u}") + &secret("u", "srcUri: 'amqp://u:a,b@', destUri: 'amqp://'"), "import-fails", "%2C")]
#[case::version(resource("Policy", "p", "name: p, pattern: x, definition: {ha-mode: all}") + &resource("RabbitmqCluster", "mq", "image: 'rabbitmq:3.13.7-management'"), "removed-feature", "works on 3.13")]
#[case::twice(queue("q", "") + &queue("q", "type: classic"), "", "")]
#[case::conflict(queue("q", "") + &queue("q", "type: quorum"), "conflicting-declarations", "agree")]
#[case::other_vhost(queue("q", "vhost: shop") + &resource("Vhost", "v", "name: billing"), "", "")]
#[case::slip_for_vhost(queue("q", "vhost: biling") + &resource("Vhost", "v", "name: billing"), "import-fails", "kind `Vhost`")]
#[case::keys(
    resource("SuperStream", "s", "name: s, partitions: 2, routingKeys: [a]"),
    "import-fails",
    "`spec.routingKeys`"
)]
#[case::operator(resource("OperatorPolicy", "p", "name: p, pattern: '.*', definition: {max-length: 5}"), "", "")]
fn the_operators_defaults_and_traps(#[case] file: String, #[case] expected: &str, #[case] help: &str) {
    let ran = on(&file, "audit it.yaml --format json");
    assert!(rules(&ran) == expected && ran.stdout.contains(help), "{ran:?}");
}

#[rstest]
#[case::setting(queue("q", "arguments: {x-message-ttl: '${TTL}'}"))]
#[case::dead_letters(queue("q", "arguments: {x-dead-letter-exchange: '{{ .Values.dlx }}'}"))]
#[case::key(queue("q", "arguments: {x-dead-letter-exchange: amq.direct, x-dead-letter-routing-key: '${KEY}'}"))]
#[case::name(queue("${ENV}.q", "") + &binding("amq.topic", "prod.q", "k"))]
#[case::binding(queue("q", "arguments: {x-dead-letter-exchange: amq.topic}") + &queue("d", "") + &binding("amq.topic", "d", "${KEY}"))]
#[case::flag(resource("Queue", "q", "name: q, type: quorum, durable: '${DURABLE}'"))]
#[case::policy(resource("Policy", "p", "name: p, pattern: x, priority: '${P}', definition: {max-length: 1}"))]
#[case::uris(resource("Shovel", "s", "name: s, srcQueue: a, destExchange: far, uriSecret: {name: absent}"))]
#[case::encrypted(resource("Federation", "f", "name: f, uriSecret: {name: u}") + &secret("u", "uri: 'ENC[AES256_GCM,data:x]'"))]
#[case::partitions(resource("SuperStream", "s", "name: s, partitions: '${N}', routingKeys: [a, b]"))]
#[case::upstream(resource("Federation", "f", "name: f, uriSecret: {name: absent}"))]
#[case::user(resource("Permission", "p", "vhost: /, userReference: {name: absent}, permissions: {read: ^a$}"))]
fn a_value_that_is_not_known_is_a_note_and_hides_no_other_fault(#[case] file: String) {
    assert_eq!(rules(&on(&file, "audit it.yaml --format json")), "unresolved-value");
    let faulty = file + &binding("gone", "other", "k") + &queue("other", "");
    assert_eq!(rules(&on(&faulty, "audit it.yaml --format json")), "dangling-route unresolved-value");
}

#[test]
fn shovels_users_and_super_streams_become_what_the_operator_makes() {
    let file = [
        resource("SuperStream", "orders", "name: orders, partitions: 2, routingKeys: [eu, us]"),
        resource(
            "Shovel",
            "s",
            "name: s, srcQueue: in, destExchange: orders, destExchangeKey: us, uriSecret: {name: uris}",
        ),
        secret("uris", "srcUri: 'amqp://u:hunter2@', destUri: 'amqp://'"),
        resource("User", "app", "tags: [management], importCredentialsSecret: {name: login}"),
        secret("login", "username: shop, password: hunter2"),
        resource("Permission", "p", "vhost: /, userReference: {name: app}, permissions: {read: ^in$}"),
        queue("in", ""),
    ]
    .concat();
    assert_eq!(rules(&on(&file, "audit it.yaml --format json")), "");
    assert!(on(&file, "trace it.yaml --exchange amq.default --routing-key in").stdout.contains("orders-us"));
    let exported = on(&file, "export it.yaml --format json");
    assert_eq!(
        exported.json()["permissions"][0],
        json!({"vhost": "/", "user": "shop", "configure": "", "write": "", "read": "^in$"})
    );
    assert!(!exported.stdout.contains("hunter2"));
}

#[rstest]
#[case::block(format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c}}\ndata:\n  a.conf: x\n  defs: | # names\n    {}", DANGLING.replace('\n', "\n    ")), "\"x-dead")]
#[case::escaped(json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"any": DANGLING}}).to_string(), "\"x-dead")]
#[case::values(format!("rabbitmq:\n  extraSecrets:\n    load:\n      it.json: >\n        {}", DANGLING.replace('\n', "\n        ")), "\"x-dead")]
#[case::flux(json!({"apiVersion": "v2", "kind": "HelmRelease", "spec": {"values": {"extraSecrets": {"a": {"b": DANGLING}}}}}).to_string(), "\"x-dead")]
#[case::bracketless("definitions:\n  queues: |-\n    {\"name\": \"a\", \"vhost\": \"/\"},\n    {\"name\": \"q\", \"vhost\": \"/\", \"arguments\": {\"x-dead-letter-exchange\": \"gone\"}}".into(), "\"x-dead")]
#[case::encoded("apiVersion: v1\nkind: Secret\ndata:\n  definitions.json: eyJxdWV1ZXMiOlt7Im5hbWUiOiJxIiwiYXJndW1lbnRzIjp7IngtZGVhZC1sZXR0ZXItZXhjaGFuZ2UiOiJnb25lIn19XX0=".into(), "definitions.json")]
fn a_finding_in_embedded_definitions_points_into_the_file_that_holds_them(#[case] file: String, #[case] marked: &str) {
    let found = findings(&on(&file, "audit it.yaml --format json"));
    let [line, column] = ["line", "column"].map(|key| found[0]["location"][key].as_u64().unwrap() as usize - 1);
    assert!(file.lines().nth(line).unwrap()[column..].starts_with(marked), "{found:?}");
    assert!(!on(&file, "audit it.yaml --notes").stdout.contains("hunter2"));
}

#[rstest]
#[case(
    "apiVersion: v1\nkind: ConfigMap\ndata:\n  definitions.json: |\n    {\"queues\": [\n      {\"name\": \"q\",}]}",
    "it.yaml: line 6,"
)]
#[case(
    "apiVersion: v1\nkind: ConfigMap\ndata: {app.json: '{\"queues\": [{\"name\": \"sqs\"}]}'}",
    "no RabbitMQ topology"
)]
#[case("apiVersion: v1\nkind: Queue\nmetadata:\n  name: {{ .Release.Name }}", "helm template")]
#[case("extraSecrets: {definitions: {a: '{\"users\": [{\"name\": {{ .Values.user | quote }} }]}'}}", "helm template")]
#[case("queues: []\n---\nqueues: []", "a second document")]
fn what_cannot_be_read_says_why(#[case] file: &str, #[case] why: &str) {
    let ran = on(file, "audit it.yaml");
    assert!(ran.code == 2 && ran.stderr.contains(why), "{ran:?}");
}

#[test]
fn each_cluster_is_judged_by_itself() {
    let far = "rabbitmqClusterReference: {name: far}";
    let file = resource("Exchange", "x", "name: dlx, type: fanout, durable: true")
        + &queue("q", "")
        + &binding("dlx", "q", "")
        + &queue("q", &format!("arguments: {{x-dead-letter-exchange: dlx}}, {far}"))
        + &queue("only-far", far);
    let gate = "[[contract]]\nexchange = 'amq.topic'\nkeys = '#'\nnever-reaches = 'only-far'";
    let files = [("it.yaml", &*file), ("new.yaml", &file.replace("only-far", "other")), ("lagomorph.toml", gate)];
    let found = findings(&run_with(&files, "audit it.yaml --format json"));
    assert_eq!((found.len(), &found[0]["cluster"]), (1, &json!("far")), "{found:?}");
    assert!(run_with(&files, "audit it.yaml").stdout.contains("trace it.yaml --in far"));
    assert_eq!(on(&file, "audit it.yaml --in mq").code, 0);
    let beside_a_file = [("it.yaml", &*file), ("plain.yaml", "queues: [{name: q, durable: true}]")];
    for line in ["diff plain.yaml it.yaml --in mq", "export plain.yaml --format kubernetes --in mq"] {
        assert_eq!(run_with(&beside_a_file, line).code, 0, "{line}");
    }
    assert!(on(&file, "graph it.yaml").stderr.contains("--in NAME"));
    assert!(on(&file, "graph it.yaml --in near").stderr.contains("`far` and `mq`"));
    assert_eq!(run_with(&files, "diff it.yaml new.yaml --format json").json()["effects"][0]["cluster"], "far");
}

#[test]
fn manifests_can_be_planned_unless_a_value_is_not_known() {
    let plan = |file: &str| {
        run_with(&[("it.yaml", file), ("old.yaml", "vhosts: [{name: /}]")], "plan it.yaml --against old.yaml")
    };
    assert!(plan(&queue("q", "")).stdout.contains("create queue `q`"));
    assert!(plan(&queue("${NAME}", "")).stderr.contains("cannot be planned"));
    assert!(plan(&(queue("q", "") + &queue("q", "type: stream"))).stderr.contains("both declare"));
}

#[rstest]
fn an_export_reads_back_as_the_same(
    #[values("shop.json", "billing.yaml", "exports/http.json", "formats/capture-1.json")] name: &str,
) {
    let sandbox = Sandbox::new();
    let source = format!("{}/../fixtures/{name}", env!("CARGO_MANIFEST_DIR"));
    sandbox.run(&["export", &source, "--output", "plain.yaml"]);
    for output in ["all.yaml", "each/"] {
        assert_eq!(sandbox.line(&format!("export plain.yaml --format kubernetes --output {output}")).code, 0);
        assert_eq!(sandbox.line(&format!("export {output}")).stdout, sandbox.read("plain.yaml"));
    }
}

#[rstest]
#[case("queus: [{name: b, durable: true}]".into(), "should `queus` be `queues`")]
#[case(queue("b", "").replace("apiVersion", "apiversion"), "not RabbitMQ definitions")]
#[case(queue("b", "") + &queue("c", "").replace("apiVersion", "apiVerson"), "document 2 has no `apiVersion`")]
#[case(queue("b", "").replace("Queue", "Queu"), "should it be `Queue`")]
#[case(queue("b", "") + "---\nqueues: [{name: c, durable: true}]", "a file of their own")]
#[case("resources: [a.yaml]\npatches: [{path: p.yaml, target: {name: a}}]".into(), "kustomize build")]
fn a_plan_passes_over_nothing_that_was_meant_for_it(#[case] file: String, #[case] why: &str) {
    let ran = run_with(&[("a.yaml", &queue("a", "")), ("b.yaml", &file)], "plan . --against a.yaml --prune");
    assert!(ran.code == 2 && ran.stderr.contains(why), "{ran:?}");
}
