//! Vhosts and users that entries name, and that the file does not declare.

use lagomorph_core::model::{DEFAULT_VHOST, Place, Subject, SubjectKind};

use crate::audit::rule::{Blame, Context, Findings, Severity, Violation};
use crate::dialect::{Anchor, Dialect};
use crate::text::{self, OrderedMap};
use crate::topology::{Binding, Cluster, Topology};

/// Each undeclared name, with the first entry that uses it.
type FirstUses = OrderedMap<String, Option<Place>>;

pub(super) fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    let cluster = cx.cluster();
    let vhosts: Vec<_> = cluster.own(&topology.declared.vhosts).iter().map(|vhost| vhost.name.as_str()).collect();
    report(cx, found, SubjectKind::Vhost, undeclared_vhosts(topology, cluster), &vhosts);

    let users: Vec<_> = cluster.own(topology.users()).iter().map(|user| user.name.as_str()).collect();
    let mut undeclared_users = FirstUses::default();
    for permission in cluster.own(topology.permissions()) {
        if permission.user != "guest" && users.binary_search(&permission.user.as_str()).is_err() {
            undeclared_users.entry(permission.user.clone()).or_insert(permission.origin.place);
        }
    }
    report(cx, found, SubjectKind::User, undeclared_users, &users);
}

fn undeclared_vhosts(topology: &Topology, cluster: &Cluster) -> FirstUses {
    let is_declared = |vhost: &str| {
        vhost == DEFAULT_VHOST || cluster.vhost_ids.get(vhost).is_some_and(|&id| topology.vhosts[id].declared)
    };
    let mut first_uses = FirstUses::default();
    let mut note = |vhost: &str, place| {
        if !is_declared(vhost) && !first_uses.contains_key(vhost) {
            first_uses.insert(vhost.to_owned(), place);
        }
    };
    for permission in cluster.own(topology.permissions()) {
        note(permission.vhost_name(), permission.origin.place);
    }
    for exchange in topology.exchange_entries(cluster) {
        note(exchange.vhost_name(), exchange.origin.place);
    }
    for policy in cluster.own(topology.policies()) {
        note(policy.vhost_name(), policy.origin.place);
    }
    for parameter in cluster.own(topology.parameters()) {
        note(parameter.vhost_name(), parameter.origin.place);
    }
    for queue in topology.queue_entries(cluster) {
        note(queue.vhost_name(), queue.origin.place);
    }
    let is_in_undeclared_vhost = |binding: &Binding| {
        let vhost = &topology.vhosts[topology[binding.source].vhost];
        !vhost.declared && vhost.name != DEFAULT_VHOST
    };
    for binding in topology.binding_entries(cluster, is_in_undeclared_vhost) {
        note(binding.vhost_name(), binding.origin.place);
    }
    first_uses
}

fn report(cx: &Context<'_>, found: &mut Findings<'_>, kind: SubjectKind, first_uses: FirstUses, declared: &[&str]) {
    // A placeholder on either side may turn out to be the same name.
    if declared.iter().any(|name| text::is_placeholder(name)) {
        return;
    }
    for (name, place) in first_uses.into_iter().filter(|(name, _)| !text::is_placeholder(name)) {
        let dialect = cx.topology.anchor(place).map(Anchor::dialect);
        // Resources often count on a vhost or a user that is kept elsewhere, so only a slip for a declared one counts.
        if dialect.is_none() || text::nearest(&name, declared.iter().copied()).is_some() {
            found.report(&Undeclared { subject: Subject::new(kind, "", &name), place, dialect, declared });
        }
    }
}

struct Undeclared<'a> {
    subject: Subject,
    place: Option<Place>,
    /// That of the resource that names it, if one does.
    dialect: Option<Dialect>,
    /// The names of its kind that are declared.
    declared: &'a [&'a str],
}

impl Violation for Undeclared<'_> {
    /// A file that declares none may be one part of several.
    fn severity(&self) -> Severity {
        if self.declared.is_empty() || self.dialect.is_some() { Severity::Warning } else { Severity::Error }
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        let Subject { kind, name, .. } = &self.subject;
        blame.about([self.subject.clone()]).at(self.place, &[&kind.to_string()]);
        if *kind == SubjectKind::Vhost
            && let Some(&vhost) = cx.cluster().vhost_ids.get(name.as_str())
        {
            blame.about(cx.topology.queue_names(vhost).map(|queue| Subject::new(SubjectKind::Queue, name, queue)));
        }
    }

    fn message(&self, _: &Context<'_>) -> String {
        match self.dialect {
            Some(_) => format!(
                "{} is not declared, so the resources that need it fail on a broker that lacks it",
                self.subject
            ),
            None => format!("{} is not declared, so the import fails on a broker that lacks it", self.subject),
        }
    }

    fn help(&self, _: &Context<'_>) -> String {
        let hint = text::did_you_mean(&self.subject.name, self.declared.iter().copied());
        match self.dialect {
            Some(dialect) => format!("{hint}Correct the name, or {}.", dialect.declaring(self.subject.kind)),
            None => format!("{hint}Correct the name, or add it to `{}s`.", self.subject.kind),
        }
    }
}
