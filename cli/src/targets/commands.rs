//! Any system that two shell commands can read and set.

use std::ffi::OsString;
use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use lagomorph::autoscale::{Target, TargetError};

const LONGEST_ANSWER: u64 = 64;

pub struct Commands {
    pub get: String,
    pub set: String,
    pub vhost: String,
    pub queues: Vec<String>,
    /// The variables that a command does not inherit.
    pub withheld: Vec<OsString>,
    pub timeout: Duration,
}

impl Target for Commands {
    fn replicas(&mut self) -> Result<u32, TargetError> {
        let answer =
            self.run(shell(&self.get).stdout(Stdio::piped())).map_err(|error| failed("--get-command", error))?;
        // The output of a mistaken command may be a secret, so it is not quoted.
        match answer.trim() {
            "" => Err(failed("--get-command", "it printed nothing, and must print the replica count")),
            text => text.parse().map_err(|_| failed("--get-command", "it printed something other than a whole number")),
        }
    }

    fn scale(&mut self, from: u32, to: u32) -> Result<(), TargetError> {
        let mut command = shell(&self.set);
        command.env("LAGOMORPH_REPLICAS", to.to_string()).env("LAGOMORPH_CURRENT_REPLICAS", from.to_string());
        // Standard output is kept for the decisions.
        self.run(command.stdout(io::stderr())).map_err(|error| failed("--set-command", error))?;
        Ok(())
    }
}

impl Commands {
    /// Runs a command to its end, and gives the start of its output if that is piped.
    fn run(&self, command: &mut Command) -> io::Result<String> {
        for name in &self.withheld {
            command.env_remove(name);
        }
        // Names reach a command only as variables, so that none is read as shell code.
        command.env("LAGOMORPH_VHOST", &self.vhost).env("LAGOMORPH_QUEUE", self.queues.join("\n"));
        let mut child = command.stdin(Stdio::null()).spawn()?;

        // A read has no deadline, and a process that the command has left behind can keep the pipe open.
        let (sender, answer) = mpsc::channel();
        let stdout = child.stdout.take();
        thread::spawn(move || match stdout {
            Some(pipe) => sender.send(io::read_to_string(pipe.take(LONGEST_ANSWER))),
            None => sender.send(Ok(String::new())),
        });

        let start = Instant::now();
        while start.elapsed() < self.timeout {
            match child.try_wait()? {
                Some(status) if !status.success() => return Err(io::Error::other(status.to_string())),
                Some(_) if let Ok(answer) = answer.try_recv() => return answer,
                _ => thread::sleep(Duration::from_millis(5)),
            }
        }
        end(&mut child);
        Err(io::Error::other(format!("it timed out after {:?} (--target-timeout)", self.timeout)))
    }
}

fn failed(flag: &str, problem: impl std::fmt::Display) -> TargetError {
    TargetError::Failed(format!("{flag} failed: {problem}"))
}

#[cfg(unix)]
fn shell(line: &str) -> Command {
    use std::os::unix::process::CommandExt;
    let mut command = Command::new("/bin/sh");
    // A group of its own, so that a timeout also ends what it has started.
    command.args(["-c", line]).process_group(0);
    command
}

#[cfg(windows)]
fn shell(line: &str) -> Command {
    use std::os::windows::process::CommandExt;
    let mut command = Command::new("cmd");
    command.arg("/C").raw_arg(line);
    command
}

/// Ends a command and what it has started. Errors are ignored, since it may have ended by itself just now.
fn end(child: &mut Child) {
    #[cfg(unix)]
    let _ = rustix::process::kill_process_group(rustix::process::Pid::from_child(child), rustix::process::Signal::KILL);
    let _ = child.kill().and_then(|()| child.wait());
}
