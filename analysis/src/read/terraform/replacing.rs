//! What goes when Terraform deletes an object to make it again. The plan shows none of that.

use lagomorph_core::model::{Section, Subject, SubjectKind};

use crate::facts::Replacement;
use crate::read::resources::{Resource, Resources};
use crate::text::{Map, OrderedMap, Set};

/// Leaves out each object that goes with a destroyed one and is not made again, and notes the replacements.
pub(super) fn follow(after: &mut Resources, destroyed: &[Resource], made: &Set<&str>) {
    let is_a_holder = |own: &&Resource| matches!(own.section, Section::Queues | Section::Exchanges | Section::Vhosts);
    let destroyed: Set<Subject> = destroyed.iter().filter(is_a_holder).filter_map(Resource::subject).collect();
    let is_made = |resource: &Resource| made.contains(resource.anchor.name.as_str());
    let vhost_of = |resource: &Resource| Subject::new(SubjectKind::Vhost, "", resource.text("vhost"));

    let mut replacements = OrderedMap::default();
    for resource in after.declared.iter().filter(is_a_holder).filter(|resource| is_made(resource)) {
        if let Some(subject) = resource.subject().filter(|subject| destroyed.contains(subject)) {
            let address = resource.anchor.name.clone();
            replacements.insert(subject.clone(), Replacement { subject, address, lost_bindings: Vec::new() });
        }
    }
    let mut lost = Map::<Subject, Vec<String>>::default();
    after.declared.retain(|resource| {
        if is_made(resource) {
            return true;
        }
        let ends = ends_of(resource).into_iter().filter(|end| destroyed.contains(end)).collect::<Vec<_>>();
        for end in &ends {
            lost.entry(end.clone()).or_default().push(resource.anchor.name.clone());
        }
        ends.is_empty() && !destroyed.contains(&vhost_of(resource))
    });
    for (subject, mut replacement) in replacements {
        replacement.lost_bindings = lost.remove(&subject).unwrap_or_default();
        after.replacements.push(replacement);
    }
}

fn ends_of(binding: &Resource) -> Vec<Subject> {
    if binding.section != Section::Bindings {
        return Vec::new();
    }
    let to = if binding.text("destination_type") == "exchange" { SubjectKind::Exchange } else { SubjectKind::Queue };
    let end = |kind, field| Subject::new(kind, binding.text("vhost"), binding.text(field));
    vec![end(SubjectKind::Exchange, "source"), end(to, "destination")]
}
