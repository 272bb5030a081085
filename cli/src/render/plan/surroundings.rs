//! What a plan leaves alone: the rest of the broker, and the rest of the file.

use lagomorph::provision::{ObjectId, ObjectKind, Plan, Standing};

use crate::render::join;
use crate::render::outline::{Block, Item, Sign};

const MOST_NAMES: usize = 5;

pub(super) fn blocks(plan: &Plan) -> Vec<Block> {
    let mut others = Vec::new();
    for alike in plan.unmanaged().chunk_by(|a, b| a.standing == b.standing) {
        let remark = match alike[0].standing {
            Standing::Prunable => " (--prune would delete)",
            Standing::Foreign => " (not managed)",
            Standing::Transient => " (made by clients)",
            _ => "",
        };
        let objects: Vec<_> = alike.iter().map(|own| &own.object).collect();
        others.extend(by_kind(&objects).map(|line| Item::new(Sign::None, line + remark)));
    }
    let left_out: Vec<_> = plan.left_out().iter().collect();
    let blocks = [
        Block::new("Also on the broker", others),
        Block::new("In the file, but not managed", by_kind(&left_out).map(|line| Item::new(Sign::None, line))),
    ];
    blocks.into_iter().flatten().collect()
}

/// A line for each kind of these sorted objects, with the first few names.
fn by_kind<'a>(objects: &'a [&ObjectId]) -> impl Iterator<Item = String> + 'a {
    objects.chunk_by(|a, b| a.kind == b.kind).map(|alike| {
        let (one, several) = nouns(alike[0].kind);
        let noun = if alike.len() == 1 { one } else { several };
        let shared_vhost = alike[0].vhost.as_ref().filter(|_| alike.iter().all(|own| own.vhost == alike[0].vhost));
        let place = shared_vhost.map(|vhost| format!(" in `{vhost}`")).unwrap_or_default();
        let names = alike.iter().map(|object| name(object, shared_vhost.is_none()));
        format!("{} {noun}{place}: {}", alike.len(), join(names, MOST_NAMES))
    })
}

fn name(object: &ObjectId, with_vhost: bool) -> String {
    let mut name = format!("`{}`", object.name);
    if let Some(route) = object.qualifier.as_ref().filter(|_| object.kind == ObjectKind::Binding) {
        name += &format!(" {route}");
    }
    match object.vhost.as_ref().filter(|_| with_vhost) {
        Some(vhost) => format!("{name} in `{vhost}`"),
        None => name,
    }
}

fn nouns(kind: ObjectKind) -> (&'static str, &'static str) {
    match kind {
        ObjectKind::Vhost => ("vhost", "vhosts"),
        ObjectKind::User => ("user", "users"),
        ObjectKind::UserLimit => ("limit of a user", "limits of users"),
        ObjectKind::Permission => ("permission", "permissions"),
        ObjectKind::TopicPermission => ("topic permission", "topic permissions"),
        ObjectKind::GlobalParameter => ("global parameter", "global parameters"),
        ObjectKind::VhostLimit => ("limit", "limits"),
        ObjectKind::Exchange => ("exchange", "exchanges"),
        ObjectKind::Queue => ("queue", "queues"),
        ObjectKind::Binding => ("binding", "bindings"),
        ObjectKind::Policy => ("policy", "policies"),
        ObjectKind::OperatorPolicy => ("operator policy", "operator policies"),
        _ => ("shovel or other parameter", "shovels or other parameters"),
    }
}
