//! A folder in which somebody runs the command against the broker.

use lagomorph_tests::live::{self, TestUser};
use serde_json::Value;
use tempfile::TempDir;

pub struct Workspace(TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    /// Standard output, and then standard error.
    pub shown: String,
}

impl Workspace {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn write(&self, name: &str, content: impl ToString) {
        std::fs::write(self.0.path().join(name), content.to_string()).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(&mut Value)) {
        let mut json = serde_json::from_str(&self.read(name)).unwrap();
        change(&mut json);
        self.write(name, json);
    }

    /// Runs `lagomorph` through the shell, as the administrator.
    pub fn run(&self, arguments: &str) -> Ran {
        self.shell(&format!("lagomorph {arguments}"))
    }

    pub fn run_as(&self, user: &TestUser, arguments: &str) -> Ran {
        self.shell(&format!("RABBITMQ_USER={} RABBITMQ_PASS={} lagomorph {arguments}", user.name, user.password))
    }

    fn shell(&self, line: &str) -> Ran {
        let output = live::shell(line).current_dir(&self.0).output().unwrap();
        Ran {
            code: output.status.code().unwrap(),
            shown: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn ends(self, code: i32, words: &str) -> Self {
        assert!(
            self.code == code && self.shown.contains(words),
            "not {code} with `{words}`, but {}:\n{}",
            self.code,
            self.shown
        );
        self
    }

    /// The flags in brackets at the end of its refusals.
    pub fn suggested_flags(&self) -> String {
        let refusals = self.shown.lines().filter(|line| line.starts_with("refused:"));
        Vec::from_iter(refusals.filter_map(|line| line.strip_suffix(')')?.rsplit_once(" (")).map(|(_, flag)| flag))
            .join(" ")
    }
}
