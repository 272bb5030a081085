//! A command that runs beside a test.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use crate::live;

/// Killed on drop.
pub struct Running {
    child: Child,
    lines: Receiver<String>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines }
    }

    /// Reads up to the next line of output that has these words.
    pub fn expect(&self, words: &str) -> String {
        let mut lines = || self.lines.try_iter().inspect(|line| println!("{line}")).find(|line| line.contains(words));
        live::eventually(words, &mut lines)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends SIGKILL, and returns the lines of output that were not read.
    pub fn kill(mut self) -> Vec<String> {
        self.child.kill().unwrap();
        self.lines.iter().collect()
    }

    /// Sends SIGTERM, and returns the exit code.
    pub fn terminate(mut self) -> Option<i32> {
        assert!(live::signal("TERM", self.child.id()));
        live::eventually("the process to end", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
