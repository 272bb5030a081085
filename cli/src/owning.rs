//! The flags that say what a desired state manages.

use lagomorph::provision::Ownership;

use crate::project::Project;

#[derive(clap::Args)]
pub struct OwnershipArgs {
    /// Manage only the objects whose names match, such as 'billing.*' or 'queue:billing.*'
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Leave alone the objects whose names match, such as 'celery*' or 'user:*'
    #[arg(long, value_name = "GLOB")]
    ignore: Vec<String>,
}

impl OwnershipArgs {
    /// `--vhost` and `--only` take the place of the project's, and `--ignore` adds to it.
    pub fn with(&self, vhost: Option<&str>, project: &Project) -> Ownership {
        let mut ownership = project.gate.ownership().clone();
        if let Some(vhost) = vhost {
            ownership.vhost = Some(vhost.into());
        }
        if !self.only.is_empty() {
            ownership.only.clone_from(&self.only);
        }
        ownership.ignore.extend_from_slice(&self.ignore);
        ownership
    }

    /// Whether the flags say nothing beyond this ownership.
    pub fn agree_with(&self, vhost: Option<&str>, ownership: &Ownership) -> bool {
        vhost.is_none_or(|vhost| ownership.vhost.as_deref() == Some(vhost))
            && (self.only.is_empty() || self.only == ownership.only)
            && self.ignore.iter().all(|pattern| ownership.ignore.contains(pattern))
    }
}
