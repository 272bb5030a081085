//! Input past a limit is refused by name, by a process that has too little memory to take it in.
#![cfg(target_os = "linux")]

use std::io::Write;

use lagomorph_tests::server::{Server, respond};
use rstest::rstest;

use crate::support::{Ran, Sandbox, run};

/// With 512 MiB of address space, of which the program and its libraries take a part.
fn capped(sandbox: &Sandbox, arguments: &str) -> Ran {
    let script = format!("ulimit -v 524288 && exec \"$0\" {arguments}");
    let mut shell = assert_cmd::Command::new("/bin/sh");
    shell.env_clear().env("HOME", sandbox.path("")).current_dir(sandbox.path(""));
    run(shell.args(["-c", &script, env!("CARGO_BIN_EXE_lagomorph")]))
}

#[rstest]
#[case("audit huge.json", "the limit of 1073741824 bytes")]
#[case("audit .", "the limit of 1073741824 bytes")]
#[case("audit shop.json --listing huge.json", "the limit of 1073741824 bytes")]
#[case("audit shop.json --baseline huge.json", "the limit of 1073741824 bytes")]
#[case("audit shop.json --config huge.json", "the limit of 1073741824 bytes")]
#[case("plan huge.json --against shop.json", "the limit of 1073741824 bytes")]
#[case("audit - --max-input-bytes 9000000 </dev/zero", "the limit of 9000000 bytes")]
// A limit just past a power of two, where a buffer that doubles takes most.
#[case("audit - --max-input-bytes 268435457 </dev/zero", "the limit of 268435457 bytes")]
#[case("audit /dev/stdin --max-input-bytes 268435457 </dev/zero", "the limit of 268435457 bytes")]
#[case("audit --env-file /dev/zero", "larger than 16 MiB")]
#[case("audit deep.json", "the limit of 128")]
#[case("audit shop.json --baseline deep.json", "the limit of 128")]
#[case("audit shop.json --config deep.toml", "recursion depth")]
fn a_file_is_too_large_or_too_deep(#[case] arguments: &str, #[case] limit: &str) {
    let sandbox = Sandbox::with_shop();
    // It is sparse, and takes no room on the disk.
    std::fs::File::create(sandbox.path("huge.json")).unwrap().set_len((1 << 30) + 1).unwrap();
    sandbox.write("deep.json", "[".repeat(100_000));
    sandbox.write("deep.toml", format!("rules = {}", "[".repeat(100_000)));
    let ran = capped(&sandbox, arguments);
    assert!(ran.code == 2 && ran.stderr.contains(limit), "{ran:?}");
}

/// Twelve levels, each of which holds the one before it nine times.
fn multiplying(open: &str, close: &str) -> String {
    let level = |n| format!("l{n}: &l{n} {open}{}{close}\n", vec![format!("*l{}", n - 1); 9].join(","));
    format!("l0: &l0 {{a: 1}}\n{}", (1..12).map(level).collect::<String>())
}

#[rstest]
#[case::lists(multiplying("[", "]"), "more values than the limit of 10")]
#[case::merges(multiplying("{<<: [", "]}"), "more values than the limit of 10")]
#[case::in_a_large_file(format!("# {}\n{}", "x".repeat(1 << 20), multiplying("[", "]")), "the limit of 1000000")]
#[case::text(format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(1000)), "the limit of 16 MiB")]
#[case::keys_within_keys(format!("a: {}'\"'{}", "{? ".repeat(30), " : 1}".repeat(30)), "a key is a list or a map")]
#[case::flow(format!("a: {}", "[".repeat(100_000)), "the limit of 32")]
#[case::block("- ".repeat(100_000), "the limit of 32")]
fn yaml_expands_too_far(#[case] yaml: String, #[case] limit: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("d.yaml", yaml);
    let ran = capped(&sandbox, "audit d.yaml");
    assert!(ran.code == 2 && ran.stderr.contains(limit), "{ran:?}");
}

#[test]
fn a_response_is_too_large_or_too_deep() {
    let announced = Server::start(|_, stream| write!(stream, "HTTP/1.1 200 X\r\ncontent-length: 536870913\r\n\r\n"));
    let compressed = Server::start(|_, stream| {
        let mut megabyte = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        megabyte.write_all(&vec![b' '; 1 << 20])?;
        let gigabyte = megabyte.finish()?.repeat(1024);
        write!(stream, "HTTP/1.1 200 X\r\ncontent-encoding: gzip\r\n\r\n")?;
        stream.write_all(&gigabyte)
    });
    let deep = Server::start(|_, stream| respond(stream, 200, &"{\"a\":".repeat(100_000)));
    for (server, flags, limit) in [
        (announced, "", "the limit is 536870912 bytes"),
        (compressed, "--max-response-bytes 9000000", "the limit is 9000000 bytes"),
        (deep, "", "the limit of 128"),
    ] {
        let ran = capped(&Sandbox::new(), &format!("audit {} {flags}", server.url));
        assert!(ran.code == 3 && ran.stderr.contains(limit), "{ran:?}");
    }
}
