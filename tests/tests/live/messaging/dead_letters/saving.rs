//! `save`, `restore` and `discard`.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use lagomorph::amqp::{Originals, SaveFile, SavedFile};
use rstest::rstest;

use super::*;

/// The path of a file that does not exist yet, in a folder of its own.
struct Scratch {
    path: String,
    folder: tempfile::TempDir,
}

impl Scratch {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join("dead.jsonl").to_str().unwrap().into(), folder }
    }

    fn text(&self) -> String {
        std::fs::read_to_string(&self.path).unwrap()
    }

    fn numbers(&self) -> Vec<u64> {
        let mut file = SavedFile::open(&self.path).unwrap();
        numbers(&Vec::from_iter(file.messages().unwrap().map(|saved| saved.unwrap().message)))
    }

    fn files(&self) -> usize {
        self.folder.path().read_dir().unwrap().count()
    }
}

/// Has pika send and show a table as its bytes, since it knows only some of the types.
const RAW_TABLES: &str = r#"
import struct
user = pika.URLParameters(os.environ['AMQP_URL']).credentials.username
def encode(pieces, table):
    pieces.append(struct.pack('>I', len(table)) + table)
    return 4 + len(table)
def decode(encoded, offset):
    end = offset + 4 + struct.unpack_from('>I', encoded, offset)[0]
    return encoded[offset + 4:end], end
pika.data.encode_table, pika.data.decode_table = encode, decode
"#;

const SEND_EVERY_TYPE: &str = r#"
def long(data): return struct.pack('>I', len(data)) + data
def table(*entries): return b''.join(bytes([len(name)]) + name + value for name, value in entries)
sizes = dict(V=0, b=1, B=1, s=2, u=2, I=4, i=4, l=8, f=4, d=8, D=5, T=8)
headers = table(
    *[(letter.encode(), letter.encode() + b'\x81' * size) for letter, size in sizes.items()],
    (b'yes', b't\x01'), (b'text', b'S' + long(b'\xff\x00')), (b'bytes', b'x' + long(b'abc')),
    (b'array', b'A' + long(b'b\x01' + b'F' + long(table((b'base64', b'S' + long(b'YQ==')))))),
    (b'\xfe', b'V'), (b'CC', b'A' + long(b'S' + long(b'audit'))))
properties = pika.BasicProperties('a', 'b', headers, 2, 3, b'\xff', 'e', '86400000', 'g', 2**63, 'i', user, 'k')
for _ in range(2):
    channel.basic_publish('dlx', b'order.\xff', bytes(range(256)), properties)
    channel.basic_publish('dlx', 'audit', 'Zoë\r\n\u2028"'.encode())
    channel.basic_publish('', 'dead', b'')
"#;

const SHOW_THREE: &str = r#"
for _ in range(3):
    method, properties, body = channel.basic_get('dead', auto_ack=True)
    print(ascii((method.routing_key, vars(properties), body)))
"#;

#[rstest]
#[ignore = "needs a broker"]
fn every_type_and_byte_comes_back(#[values(Queue::new("dead"), Queue::quorum("dead"))] dead: Queue) {
    let shop = Shop::with_dead_letters(dead);
    let file = Scratch::new();
    pika(&shop, &format!("{RAW_TABLES}{SEND_EVERY_TYPE}"));
    let never_saved = pika(&shop, &format!("{RAW_TABLES}{SHOW_THREE}"));
    // A quorum queue then has a count of returns in each, which is no part of the message.
    shop.run("peek --queue dead", 0);

    assert_eq!(shop.json(&format!("save --queue dead --remove --output {}", file.path), 0)["removed"], 3);
    assert_eq!((file.text().lines().count(), file.files(), shop.ready("dead")), (3, 1, 0));
    assert_eq!(std::fs::metadata(&file.path).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(shop.json(&format!("restore {} --yes", file.path), 0)["to"], json!({"dead": 3}));
    assert_eq!(pika(&shop, &format!("{RAW_TABLES}{SHOW_THREE}")), never_saved);
    assert_eq!((shop.ready("audit"), shop.private_exchanges()), (0, vec![]));
}

#[test]
#[ignore = "needs a broker"]
fn the_manual_is_what_it_prints() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    shop.kill("billing", "0 1");
    shop.kill("audit", "2");
    shop.await_depth("dead", 3);
    let folder = tempfile::tempdir().unwrap();
    let manual = include_str!("../../../../../docs/saving-messages.md");
    for (line, expected) in lagomorph_tests::manual::console_steps(manual) {
        let output = live::shell(&line.replace("shop", shop.http.name())).current_dir(&folder).output().unwrap();
        let shown = String::from_utf8_lossy(&output.stdout);
        assert!(lagomorph_tests::manual::matches(&expected, &shown), "{line}\n{shown}{output:?}");
    }
}

#[test]
#[ignore = "needs a broker"]
fn an_edited_message_is_sent_as_edited_and_a_damaged_line_stops_all() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    shop.kill("billing", "0 1 2");
    shop.await_depth("dead", 3);
    let file = Scratch::new();
    shop.run(&format!("save --queue dead --body 1 --remove --output {}", file.path), 0);
    let edited = file.text().replace(r#""body":"1""#, r#""body":"7""#);
    let restore = format!("restore {} --to audit", file.path);

    std::fs::write(&file.path, format!("{edited}{}", &edited[..50])).unwrap();
    assert!(shop.run(&format!("{restore} --yes"), 2).contains("line 2: it ends too early"));
    std::fs::write(&file.path, edited).unwrap();
    assert!(shop.run(&restore, 1).contains("--yes"));
    assert_eq!(shop.json(&format!("{restore} --dry-run"), 0)["restored"], 1);
    assert!(shop.run(&format!("{restore}-gone --dry-run"), 3).contains("audit-gone"));
    assert_eq!(shop.ready("audit"), 0);

    shop.run(&format!("{restore} --yes"), 0);
    let message = shop.take("audit");
    assert_eq!((&*text(&message), message.routing_key(), message.exchange()), ("7", "billing", "dlx"));
    assert_eq!((shop.bodies("dead"), shop.ready("billing")), ("02".into(), 0));
}

#[test]
#[ignore = "needs a broker"]
fn saving_copies_uses_up_no_delivery_limit() {
    let shop = Shop::with_dead_letters(Queue::quorum("dead").argument("x-delivery-limit", 2));
    shop.fill("dead", 3);
    let letters = shop.amqp.dead_letters("dead", shop.survey());
    for _ in 0..5 {
        let scratch = Scratch::new();
        let mut file = SaveFile::create(&scratch.path, Originals::Kept).unwrap();
        assert!(letters.save(&mut file, |_| {}).call().unwrap().failure.is_none());
        file.finish().unwrap();
        assert_eq!(scratch.numbers(), [0, 1, 2]);
    }
}

#[test]
#[ignore = "needs a broker"]
fn one_file_takes_several_queues_and_what_cannot_go_back_is_set_aside() {
    let shop = Shop::new();
    let scratch = Scratch::new();
    let mut file = SaveFile::create(&scratch.path, Originals::Removed).unwrap();
    for queue in ["roomy", "small", "fleeting", "gone"] {
        shop.declare(Queue::new(queue));
        shop.fill(queue, 5);
        shop.amqp.dead_letters(queue, DeliveryLimit::Unlimited).save(&mut file, |_| {}).call().unwrap();
    }
    file.finish().unwrap();
    for queue in ["small", "fleeting", "gone"] {
        shop.amqp.delete_queue(&Queue::new(queue)).call().unwrap();
    }
    shop.declare(Queue::new("small").max_length(3));
    shop.declare(Queue::new("fleeting").argument("x-message-ttl", 5000));

    let foreseen = shop.json(&format!("restore {} --dry-run", scratch.path), 1);
    assert_eq!(scratch.files(), 1);
    let outcome = shop.json(&format!("restore {} --yes", scratch.path), 1);
    assert_eq!(outcome["to"], json!({"roomy": 5, "small": 3}));
    assert_eq!((&foreseen["to"], &foreseen["left"]), (&outcome["to"], &outcome["left"]));
    assert_eq!(numbers(&shop.drain("small")), [0, 1, 2]);

    shop.declare(Queue::new("gone"));
    let rest = shop.json(&format!("restore {} --yes --force", outcome["leftovers"].as_str().unwrap()), 0);
    assert_eq!(rest["to"], json!({"small": 2, "fleeting": 5, "gone": 5}));
    assert_eq!(numbers(&shop.drain("small")), [3, 4]);
}

#[test]
#[ignore = "needs a broker"]
fn a_user_with_few_rights_restores_by_name_and_not_in_anothers_name() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    shop.send_signed("dead", "0");
    shop.kill("billing", "1");
    shop.await_depth("dead", 2);
    let scratch = Scratch::new();
    shop.run(&format!("save --queue dead --remove --output {}", scratch.path), 0);
    let mut file = SavedFile::open(&scratch.path).unwrap();

    let (_reader, reading) = shop.user(["", "", ".*"]);
    let (_writer, writing) = shop.user(["", ".*", ".*"]);
    for dry_run in [true, false] {
        let restore = |connection: &Connection| connection.restore(shop.survey()).dry_run(dry_run);
        assert_eq!(kind(restore(&reading).run(&mut file, |_| {})), AmqpErrorKind::AccessRefused);
        let outcome = restore(&writing).run(&mut file, |_| {}).call().unwrap();
        assert_eq!((outcome.restored["dead"], outcome.rekeyed), (1, 1));
        assert!(outcome.left[0].why.contains("user_id"), "{outcome:?}");
    }
    assert_eq!(Vec::from_iter(shop.drain("dead").iter().map(Delivery::routing_key)), ["billing"]);
}

#[test]
#[ignore = "needs a broker"]
fn a_stream_or_a_missing_queue_is_refused_and_leaves_no_file() {
    let shop = Shop::new();
    shop.declare(Queue::new("log").argument("x-queue-type", "stream"));
    let file = Scratch::new();
    for flags in ["", " --remove"] {
        assert!(shop.run(&format!("save --queue log --output {}{flags}", file.path), 2).contains("is a stream"));
        assert!(shop.run(&format!("save --queue gone --output {}{flags}", file.path), 3).contains("gone"));
    }
    assert_eq!(file.files(), 0);
    for flag in ["--dry-run", "--yes"] {
        assert!(shop.run(&format!("discard --queue log {flag}"), 2).contains("is a stream"));
    }
}

#[rstest]
#[ignore = "needs a broker"]
fn a_discard_takes_what_was_chosen_and_dead_letters_nothing(
    #[values(Queue::new("work"), Queue::quorum("work"))] work: Queue,
) {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    shop.declare(work.dead_letter_exchange("dlx"));
    shop.fill("work", 6);
    assert!(shop.run("discard --queue work --body [135]", 1).contains("--yes"));
    assert_eq!(shop.json("discard --queue work --body [135] --dry-run", 0)["discarded"], 3);
    assert_eq!(shop.json("discard --queue work --body [135] --limit 2 --yes", 0)["discarded"], 2);
    assert_eq!(shop.bodies("work"), "0245");
    let said = shop.run("discard --queue work --yes", 0);
    for words in ["#3", "4  with no death history", "Discarded 4 of 4"] {
        assert!(said.contains(words) && !said.contains("#4"), "{said}");
    }
    assert_eq!((shop.ready("work"), shop.ready("dead")), (0, 0));
}

#[test]
#[ignore = "needs a broker"]
fn a_full_disk_loses_nothing_and_the_same_command_finishes() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    shop.fill("dead", 500);
    let file = Scratch::new();
    let save = format!("save --queue dead --remove --output {}", file.path);
    // With the signal ignored, a write past the limit on a file's size fails half way, as on a full disk.
    let cramped = format!("trap '' XFSZ; ulimit -f 40; lagomorph messages {save} --vhost {}", shop.http.name());
    let output = live::shell(&cramped).output().unwrap();
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    let saved = file.numbers().len() as u64;
    assert!(saved > 0 && saved + shop.ready("dead") == 500, "{saved}");

    assert_eq!(shop.json(&save, 0)["earlier"], saved);
    assert_eq!((file.numbers(), file.files(), shop.ready("dead")), (Vec::from_iter(0..500), 1, 0));
}

mod slow {
    use super::*;

    #[rstest]
    #[ignore = "needs a broker"]
    fn kills_lose_nothing(#[values(Queue::new("dead"), Queue::quorum("dead"))] dead: Queue) {
        const MESSAGES: u64 = 20_000;
        const KILLS: u64 = 5;
        let shop = Shop::with_dead_letters(dead);
        shop.fill("dead", MESSAGES);
        let file = Scratch::new();
        let save = format!("save --queue dead --remove --output {}", file.path);
        let size = || std::fs::metadata(&file.path).map_or(0, |file| file.len());
        for _ in 0..KILLS {
            let enough = size() + 50_000;
            let mut run = shop.messages(&save).stdout(Stdio::null()).spawn().unwrap();
            while size() < enough {
                assert_eq!(run.try_wait().unwrap(), None);
                std::thread::sleep(Duration::from_millis(1));
            }
            run.kill().unwrap();
            run.wait().unwrap();
        }
        shop.run(&save, 0);
        let saved = file.numbers();
        assert!(saved.len() as u64 <= MESSAGES + KILLS * 100, "{}", saved.len());
        assert_eq!((BTreeSet::from_iter(saved), shop.ready("dead")), (BTreeSet::from_iter(0..MESSAGES), 0));
    }
}
