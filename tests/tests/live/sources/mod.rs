//! The output of the real Helm, Kustomize, OpenTofu and Kubernetes API server, as sources.

mod kubernetes;
mod tools;

use lagomorph_tests::live;
use tempfile::TempDir;

/// A copy of `fixtures/sources`, in which the tools can be run.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.run(&format!("cp -r '{}/../fixtures/sources/.' .", env!("CARGO_MANIFEST_DIR")), 0);
        folder
    }

    fn write(&self, name: &str, content: impl ToString) {
        std::fs::write(self.0.path().join(name), content.to_string()).unwrap();
    }

    /// Standard output and then standard error of a shell's line, which must end with this code.
    #[track_caller]
    fn run(&self, line: &str, code: i32) -> String {
        let mut command = live::shell(&format!("PATH=$PATH:$TOOLS; {line}"));
        command.env("TOOLS", live::variable("LAGOMORPH_TEST_TOOLS")).env("HOME", self.0.path());
        let output = command.current_dir(&self.0).output().unwrap();
        let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{line}\n{shown}");
        shown
    }
}
