//! Settings from environment variables.

use std::collections::HashMap;
use std::env::{self, VarError};
use std::path::Path;

use super::settings::{Address, Settings};
use crate::failure::Failure;
use crate::text_file;

/// The process's variables, and those of a `.env` file.
#[derive(Clone)]
pub struct Variables {
    file: HashMap<String, String>,
    /// What follows the name of one of the file's variables in an error.
    in_file: String,
}

impl Variables {
    pub fn load(env_file: Option<&Path>) -> Result<Self, Failure> {
        let Some(path) = env_file else { return Ok(Self { file: HashMap::new(), in_file: String::new() }) };
        let text = text_file::read(path)?;
        let mut file = HashMap::new();
        for entry in dotenvy::from_read_iter(text.as_bytes()) {
            let (name, value) = entry.map_err(|error| fault(path, &text, &error))?;
            file.insert(name, value);
        }
        if file.is_empty() {
            return Err(Failure::input(format_args!("--env-file: {} sets no variable", path.display())));
        }
        Ok(Self { file, in_file: format!(" in {}", path.display()) })
    }

    pub fn get(&self, name: &str) -> Result<Option<String>, Failure> {
        Ok(from_process(name)?.or_else(|| self.file.get(name).cloned()))
    }

    pub(super) fn of_process() -> Result<Settings, Failure> {
        settings("", from_process)
    }

    /// The login in the usual variables, each with this after its name.
    pub(super) fn login_with_suffix(&self, suffix: &str) -> Result<Settings, Failure> {
        settings(
            suffix,
            |name| if name == "RABBITMQ_API_URL" { Ok(None) } else { self.get(&format!("{name}{suffix}")) },
        )
    }

    pub(super) fn of_file(&self) -> Result<Settings, Failure> {
        settings(&self.in_file, |name| Ok(self.file.get(name).cloned()))
    }
}

/// The parser's own error quotes the line, which may hold a password.
fn fault(path: &Path, text: &str, error: &dotenvy::Error) -> Failure {
    let offset = match error {
        dotenvy::Error::LineParse(line, _) => text.find(line.trim_end()).unwrap_or_default(),
        _ => 0,
    };
    let expected = "expected NAME=VALUE, with single quotes around a value that holds spaces, quotes or `\\`";
    text_file::fault(path, text, offset, expected)
}

fn from_process(name: &str) -> Result<Option<String>, Failure> {
    match env::var(name) {
        Err(VarError::NotUnicode(_)) => Err(Failure::input(format_args!("{name} is not UTF-8"))),
        value => Ok(value.ok()),
    }
}

fn settings(place: &str, get: impl Fn(&str) -> Result<Option<String>, Failure>) -> Result<Settings, Failure> {
    let token = get("RABBITMQ_API_TOKEN")?;
    let login_variable = if token.is_some() { "RABBITMQ_API_TOKEN" } else { "RABBITMQ_USER" };
    let settings = Settings {
        address: get("RABBITMQ_API_URL")?.map(|url| Address::new(&url, format!("RABBITMQ_API_URL{place}"))),
        username: get("RABBITMQ_USER")?,
        password: get("RABBITMQ_PASS")?.map(Into::into),
        token: token.map(Into::into),
        login_origin: format!("{login_variable}{place}"),
        ..Settings::default()
    };
    settings.with_one_login("RABBITMQ_API_TOKEN cannot go with RABBITMQ_USER or RABBITMQ_PASS")
}
