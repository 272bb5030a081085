use lagomorph_analysis::*;
use rstest::rstest;

use crate::support::*;

const BROKEN_ROUTE: &str = r#"{"queues": [{"name": "reçues", "arguments": {"x-dead-letter-exchange": "gone"}}]}"#;

fn read(name: &str, bytes: &[u8]) -> Result<Topology, TopologyError> {
    Loader::new().load([Source::read(name, bytes, 1 << 20)?])
}

#[rstest]
#[case::plain(BROKEN_ROUTE.into())]
#[case::byte_order_mark([b"\xef\xbb\xbf", BROKEN_ROUTE.as_bytes()].concat())]
#[case::utf16_little(format!("\u{feff}{BROKEN_ROUTE}").encode_utf16().flat_map(u16::to_le_bytes).collect())]
#[case::utf16_big(format!("\u{feff}{BROKEN_ROUTE}").encode_utf16().flat_map(u16::to_be_bytes).collect())]
fn every_encoding_gives_the_same_place(#[case] bytes: Vec<u8>) {
    let location = audit(&read("d.json", &bytes).unwrap()).findings.remove(0).location.unwrap();
    assert_eq!(
        (location.line, location.column, &*location.excerpt.marked),
        (1, 46, r#""x-dead-letter-exchange": "gone""#)
    );
}

#[test]
fn yaml_has_places_too() {
    let yaml = "# café\r\nqueues:\r\n  - name: q\r\n    arguments: &shared\r\n      x-dead-letter-exchange: gone\r\n  - {name: r, arguments: *shared}\r\n";
    let finding = audit(&read("d.yaml", yaml.as_bytes()).unwrap()).findings.remove(0);
    let location = finding.location.unwrap();
    assert_eq!((location.line, location.column, &*location.excerpt.marked), (5, 7, "x-dead-letter-exchange: gone"));
    assert_eq!(finding.subjects.len(), 3);
}

#[rstest]
#[case(b"{\"queues\": [\n  {\"name\": \"\xc3\xa9\"},\n]}", "line 3, column 1: invalid JSON: trailing comma")]
#[case(b"{\n // queues\n}", "line 2, column 2: invalid JSON: JSON has no comments")]
#[case("{“queues”: []}".as_bytes(), "line 1, column 2: invalid JSON: JSON strings need straight double quotes")]
#[case(b"{\"queues\": [", "ends too early")]
#[case(b"{\"queues\": [{\"name\": \"re\xe7ues\"}]}", "line 1, column 25: this is not valid UTF-8")]
#[case(b"{\0\"\0q\0", "UTF-16 without a byte-order mark")]
#[case(b" \n", "is empty")]
#[case(b"<html>", "HTML")]
#[case(b"{}", "not RabbitMQ definitions")]
#[case(br#"{"error": "not_authorised", "reason": "Not administrator user"}"#, "the export failed")]
#[case(br#"{"name": "app", "version": "1.0.0", "dependencies": {}}"#, "not RabbitMQ definitions")]
#[case(br#"{"manifest_version": 3, "permissions": ["storage"]}"#, "no entry in it")]
#[case(br#"{"rabbitmq_version": "4.2.5", "object_totals": {"queues": 1}}"#, "not RabbitMQ definitions")]
#[case(br#"{"Queues": [{"name": "q"}]}"#, "should `Queues` be `queues`?")]
#[case(br#"[{"name": "q", "vhost": "/"}]"#, "beside an export")]
#[case(br#"{"lagomorph_capture": 2}"#, "upgrade Lagomorph")]
#[case(br#"{"lagomorph_capture": 1, "definitions": []}"#, "damaged")]
fn a_refusal_names_its_cause(#[case] bytes: &[u8], #[case] cause: &str) {
    let message = read("d.json", bytes).unwrap_err().to_string();
    assert!(message.starts_with("d.json: ") && message.contains(cause), "{message}");
}

#[rstest]
#[case("queues: &a [*a]", "an alias is inside the value that it names")]
#[case("queues: [{name: a}]\n---\nqueues: [{name: b}]", "a second document starts here")]
#[case("queues:\n- name: {{ queue }}", "needs quotes")]
fn a_refusal_of_yaml_names_its_cause(#[case] text: &str, #[case] cause: &str) {
    let message = read("d.yaml", text.as_bytes()).unwrap_err().to_string();
    assert!(message.starts_with("d.yaml: line ") && message.contains(cause), "{message}");
}

#[test]
fn yaml_may_hold_many_comments_and_share_defaults() {
    let queues = (0..1000).map(|number| format!("- {{<<: *usual, name: q{number}}}\n")).collect::<String>();
    let comments = "    # old\n".repeat(100);
    let yaml = format!("queues:\n- &usual\n  name: q\n  arguments:\n{comments}    x-queue-type: quorum\n{queues}");
    assert_eq!(read("d.yaml", yaml.as_bytes()).unwrap().queue("/", "q999").unwrap().kind(), QueueKind::Quorum);
}

#[test]
fn a_file_for_one_vhost_is_placed_there() {
    let file = r#"{"original_vhost_name": "shop", "metadata": {"default_queue_type": "quorum"}, "limits": [], "queues": [{"name": "q"}]}"#;
    assert_eq!(Topology::parse(file).unwrap().queue("shop", "q").unwrap().kind(), QueueKind::Quorum);
    assert!(Topology::parse(BROKEN_ROUTE).unwrap().queue("/", "reçues").is_some());
}

#[test]
fn a_directory_is_one_topology() {
    let directory = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(directory.path().join(name), text).unwrap();
    std::fs::create_dir(directory.path().join("teams")).unwrap();
    write("teams/a.JSON", BROKEN_ROUTE);
    write(
        "b.yml",
        "exchanges: [{name: gone, type: fanout}]\nqueues: [{name: d}]\nbindings: [{source: gone, destination: d, destination_type: queue, routing_key: ''}]",
    );
    write("c.json", r#"{"exchanges": [{"name": "gone", "type": "fanout"}]}"#);
    write("README.md", "not read");
    write(".hidden.json", "not read");
    let topology = Topology::open(directory.path()).unwrap();
    assert_eq!((topology.queues().count(), alarms(&audit(&topology))), (2, vec![]));
}

#[rstest]
#[case::json(r#"{"users": [{"name": "guest", "password": "hunter2"}], "queues": [{"name": ".", "arguments": {"x-ttl": "amqp://u:hunter2@h"}}], "parameters": [{"component": "shovel", "name": "s", "value": {"src-uri": "amqp://u:hunter2@h/", "dest-uri": ["u:hunter2@h"], "src-queue": "q"}}]}"#)]
#[case::yaml(
    "users: [{name: guest, password: hunter2, pasword_hash: hunter2}, {password_hash: hunter2}]\nparameters: [{component: shovel, name: s, value: {src-uri: 'amqp://u:hunter2@h/'}}]"
)]
fn no_secret_comes_out(#[case] text: &str) {
    let topology = Topology::parse(text).unwrap();
    let audit = audit(&topology);
    assert!(alarms(&audit).contains(&"plaintext-secret"));
    let everything = format!("{audit:?} {topology:?} {}", topology.to_json());
    assert!(!everything.contains("hunter2"), "{audit:#?}");
}

#[test]
fn a_rule_without_its_evidence_is_skipped() {
    let capture = r#"{"lagomorph_capture": 1, "broker": {"version": "4.2.5", "cluster_name": "c"},
        "definitions": {"vhosts": [{"name": "/"}], "exchanges": [{"vhost": "/", "name": "inner", "type": "fanout", "durable": true, "internal": true}]},
        "observations": {"queues": [], "exchanges": []},
        "missing": [{"section": "users", "reason": "no tag"}, {"section": "parameters", "reason": "no tag"}]}"#;
    let audit = audit(&Topology::parse(capture).unwrap());
    let skipped: Vec<_> = audit.skipped.iter().map(|skipped| skipped.rule).collect();
    assert!(
        ["default-user", "message-loop", "unreachable-internal-exchange"].iter().all(|rule| skipped.contains(rule)),
        "{skipped:?}"
    );
    assert!(alarms(&audit).is_empty() && !skipped.contains(&"policy-tie"));
}

#[rstest]
#[case::byte_order_mark(|text: &str| format!("\u{feff}{text}").into_bytes())]
#[case::utf16(|text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect())]
fn a_large_file_may_have_any_encoding(#[case] encode: fn(&str) -> Vec<u8>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("large.json");
    std::fs::write(&path, encode(&format!("{}\n{BROKEN_ROUTE}", " ".repeat(8 << 20)))).unwrap();
    let finding = audit(&Topology::open(&path).unwrap()).findings.remove(0);
    assert_eq!((finding.location.unwrap().line, finding.message.contains("reçues")), (2, true));
}

#[test]
fn a_large_file_is_read_again_for_the_places_of_findings_unless_it_has_changed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("large.json");
    let queues = r#"{"queues": [{"name": "a", "arguments": {"x-dead-letter-exchange": "gone"}}]}"#;
    std::fs::write(&path, format!("{}\n{queues}", " ".repeat(8 << 20))).unwrap();
    let topology = Topology::open(&path).unwrap();
    let marked = || {
        let location = topology.audit(&AuditOptions::default()).findings.remove(0).location?;
        Some((location.line, location.excerpt.marked))
    };
    let expected = Some((2, r#""x-dead-letter-exchange": "gone""#.to_owned()));
    assert_eq!(marked(), expected);

    let moved = folder.path().join("moved.json");
    std::fs::rename(&path, &moved).unwrap();
    std::fs::write(&path, queues).unwrap();
    assert_eq!(marked(), expected);

    std::fs::write(&moved, queues).unwrap();
    assert_eq!(marked(), None);
}
