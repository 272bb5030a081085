//! Failures to read or analyse definitions, and where in the input they lie.

use std::fmt;

/// Definitions, a capture or a topology that could not be read or analysed.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub struct TopologyError {
    /// The stage that failed.
    pub kind: TopologyErrorKind,
    /// What is wrong.
    pub message: String,
    /// The file or other input, by the name that the caller gave it.
    pub input: Option<String>,
    /// Where in that input.
    pub position: Option<Position>,
}

/// The kinds of [`TopologyError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TopologyErrorKind {
    /// The input could not be read.
    Load,
    /// The input has more bytes than the caller allows.
    TooLarge,
    /// The input is well-formed, but is not RabbitMQ definitions.
    Definitions,
    /// A stored file, such as a capture, is damaged or from a newer release.
    StoredFile,
    /// The input is not JSON or YAML.
    Parse,
    /// The input contradicts itself or holds a value that cannot be used.
    Validation,
    /// A `${NAME}` that is needed has no value.
    UnsetVariables,
    /// The sources are for several clusters, and one is needed.
    SeveralClusters,
    /// A question names something that the topology lacks.
    Analysis,
}

/// A place in a text. Both numbers start at 1, and columns count characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The column.
    pub column: usize,
}

impl TopologyError {
    /// An error that points at no input yet.
    pub fn new(kind: TopologyErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), input: None, position: None }
    }

    /// The error for sources that are for these clusters, where one is needed.
    pub fn several_clusters<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let message = format!("the sources are for several clusters: {}", crate::text::list(names));
        Self::new(TopologyErrorKind::SeveralClusters, message)
    }

    /// Names the input.
    #[must_use]
    pub fn in_input(mut self, name: impl Into<String>) -> Self {
        self.input = Some(name.into());
        self
    }

    /// Names the place.
    #[must_use]
    pub fn at(mut self, position: Position) -> Self {
        self.position = Some(position);
        self
    }
}

impl fmt::Display for TopologyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(input) = &self.input {
            write!(f, "{input}: ")?;
        }
        if let Some(Position { line, column }) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.message)
    }
}
