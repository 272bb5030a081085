//! `lagomorph apply` against the broker's own import.

use lagomorph_tests::bench::{compare, time};
use lagomorph_tests::{estate, live};

fn main() {
    let text = estate::services(1000).to_string().replace("team-0", "lagomorph-bench");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &text).unwrap();
    let then_empty = |elapsed| {
        live::client().vhosts().delete("lagomorph-bench").call().unwrap();
        elapsed
    };
    let apply = || assert!(live::cli().args(["apply", "--yes"]).arg(file.path()).output().unwrap().status.success());
    let import = || live::import(&serde_json::from_str(&text).unwrap()).unwrap();
    compare("apply services 1000 / import", 3, 2.5, || then_empty(time(apply)), || then_empty(time(import)));
}
