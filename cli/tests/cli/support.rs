//! Runs the binary in a folder of its own.

use std::path::PathBuf;

use assert_cmd::Command;
use tempfile::TempDir;

/// An empty folder that is the command's home and working directory.
pub struct Sandbox(TempDir);

/// What a run left behind.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With the demo topology as `shop.json`.
    pub fn with_shop() -> Self {
        let sandbox = Self::new();
        sandbox.write("shop.json", include_str!("../../../fixtures/shop.json"));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// The binary, with none of the developer's settings.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lagomorph"));
        command.env_clear().env("HOME", self.0.path()).env("USERPROFILE", self.0.path()).current_dir(self.0.path());
        command
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a command line that has no spaces inside its words.
    pub fn line(&self, line: &str) -> Ran {
        run(self.command().args(line.split_whitespace()))
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        run(self.command().args(args))
    }
}

/// Runs a command line that has no spaces inside its words, in a folder with these files.
pub fn run_with(files: &[(&str, &str)], line: &str) -> Ran {
    let sandbox = Sandbox::new();
    for (name, content) in files {
        sandbox.write(name, content);
    }
    sandbox.line(line)
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}
