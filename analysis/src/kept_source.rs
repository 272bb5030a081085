//! What a topology keeps of a source, to find the places of findings in it.

use std::sync::Arc;

use crate::source::{OpenFile, Source};

/// The text of a large file would be a quarter of an audit's memory, and is seldom needed again.
#[derive(Debug, Clone)]
pub(crate) struct KeptSource {
    /// Its text is empty if there is a file.
    source: Source,
    file: Option<Arc<OpenFile>>,
}

impl KeptSource {
    pub fn all(sources: Vec<Source>) -> Vec<Self> {
        sources.into_iter().map(Self::of).collect()
    }

    fn of(mut source: Source) -> Self {
        let file = source.file.take();
        if file.is_some() {
            source.text = Default::default();
        }
        Self { source, file }
    }

    /// Whether it is written in a Kubernetes Secret.
    pub fn is_secret(&self) -> bool {
        self.source.host.as_ref().is_some_and(|host| host.is_secret)
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }

    /// The source with its text. `None` if its file has been written to since, or can no longer be read.
    pub fn recall(&self) -> Option<Source> {
        match &self.file {
            Some(file) => file.read_again(self.name()),
            None => Some(self.source.clone()),
        }
    }
}
