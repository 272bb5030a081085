//! What goes when Terraform deletes an object to make it again. The plan shows none of that.

use lagomorph_core::model::{Section, Subject, SubjectKind};

use super::instances::Creation;
use crate::facts::Replacement;
use crate::read::resources::{Resource, Resources};
use crate::text::{Map, OrderedMap, Set};

/// Leaves out each object that goes with a destroyed one and is not made again, and notes the replacements.
pub(super) fn follow(after: &mut Resources, destroyed: &[Resource], made: &Map<&str, Creation>) {
    let is_a_holder = |own: &&Resource| matches!(own.section, Section::Queues | Section::Exchanges | Section::Vhosts);
    let destroyed: Set<Subject> = destroyed.iter().filter(is_a_holder).filter_map(Resource::subject).collect();
    let is_made = |resource: &Resource| made.contains_key(resource.anchor.name.as_str());
    let vhost_of = |resource: &Resource| Subject::new(SubjectKind::Vhost, "", resource.text("vhost"));

    let mut replacements = OrderedMap::default();
    for resource in after.declared.iter().filter(is_a_holder).filter(|resource| is_made(resource)) {
        if let Some(subject) = resource.subject().filter(|subject| destroyed.contains(subject)) {
            let address = resource.anchor.name.clone();
            replacements.insert(subject.clone(), Replacement { subject, address, not_made_again: Vec::new() });
        }
    }
    let mut lost = Map::<Subject, Vec<String>>::default();
    after.declared.retain(|resource| {
        // The old object has the new one's name, so deleting it afterwards deletes that.
        let is_made_first = made.get(resource.anchor.name.as_str()) == Some(&Creation::BeforeDeletion);
        let itself =
            resource.subject().filter(|own| is_made_first && is_a_holder(&resource) && destroyed.contains(own));
        if is_made(resource) && itself.is_none() {
            return true;
        }
        let ends = resource
            .ends()
            .into_iter()
            .flatten()
            .chain(itself)
            .filter(|end| destroyed.contains(end))
            .collect::<Vec<_>>();
        for end in &ends {
            lost.entry(end.clone()).or_default().push(resource.anchor.name.clone());
        }
        ends.is_empty() && !destroyed.contains(&vhost_of(resource))
    });
    for (subject, mut replacement) in replacements {
        replacement.not_made_again = lost.remove(&subject).unwrap_or_default();
        after.replacements.push(replacement);
    }
}
