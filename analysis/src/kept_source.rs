//! What a topology keeps of a source, to find the places of findings in it.

use std::sync::Arc;

use crate::source::{OpenFile, Source};
use crate::threads::Threads;

/// The text of a large file would be a quarter of an audit's memory, and is seldom needed again.
#[derive(Debug, Clone)]
pub(crate) struct KeptSource {
    /// Its text is empty if there is a file.
    source: Source,
    file: Option<Arc<OpenFile>>,
}

impl KeptSource {
    /// Hands what is kept of the sources to `work`. The rest is freed meanwhile, which takes long for a large file.
    pub fn with_all<T>(mut sources: Vec<Source>, work: impl FnOnce(Vec<Self>) -> T) -> T {
        let kept = Vec::from_iter(sources.iter().map(Self::of));
        if Threads::available() == Threads::Two && kept.iter().any(|own| own.file.is_some()) {
            return Threads::Two.join(|| work(kept), || sources.clear()).0;
        }
        drop(sources);
        work(kept)
    }

    fn of(source: &Source) -> Self {
        let mut source = source.clone();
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
            Some(file) => Some(Source { outline: self.source.outline.clone(), ..file.read_again(self.name())? }),
            None => Some(self.source.clone()),
        }
    }
}
