//! Takes a few names out of a permission's pattern, in a way that can be undone from the pattern alone.
//!
//! A fence wraps the pattern, and a comment names its owner. So nothing has to be saved before it goes up, several can
//! stand at once, and lifting one never overwrites what an administrator has set meanwhile.

use super::scaffold::PREFIX;
use crate::model::{Permission, Right};
use crate::rules::permissions::Grant;

/// The owner of the fences with which a plan replaces an exchange.
pub(crate) const OF_A_PLAN: &str = "lagomorph.migrate.apply";

const BEFORE_OWNER: &str = "(?#";
const BEFORE_NAMES: &str = ")^(?!(?:";
const BEFORE_PATTERN: &str = ")$).*?(?:";
const END: &str = ")";

/// The names on which one owner withholds each right.
#[derive(Debug, Clone, Default)]
pub(crate) struct Fence {
    pub configure: Vec<String>,
    pub write: Vec<String>,
    pub read: Vec<String>,
}

impl Fence {
    /// The permission with this fence in place of any that the owner had. An empty fence is none.
    pub fn around(&self, permission: &Permission, owner: &str) -> Permission {
        let fenced = |right, names: &[String]| {
            let mut pattern = Layers::of(permission.pattern(right));
            pattern.layers.retain(|layer| layer.owner != owner);
            let allowed: Vec<_> =
                names.iter().filter(|name| pattern.may_allow(name)).map(|name| escape(name)).collect();
            if !allowed.is_empty() {
                pattern.layers.push(Layer { owner: owner.into(), names: allowed.join("|") });
                pattern.layers.sort();
            }
            pattern.into_text()
        };
        Permission {
            configure: fenced(Right::Configure, &self.configure),
            write: fenced(Right::Write, &self.write),
            read: fenced(Right::Read, &self.read),
            ..permission.clone()
        }
    }
}

/// The permission without the fences of the owners that pass a test.
pub(crate) fn lifted(permission: &Permission, is_lifted: impl Fn(&str) -> bool) -> Permission {
    let open = |right| {
        let mut pattern = Layers::of(permission.pattern(right));
        pattern.layers.retain(|layer| !is_lifted(&layer.owner));
        pattern.into_text()
    };
    Permission {
        configure: open(Right::Configure),
        write: open(Right::Write),
        read: open(Right::Read),
        ..permission.clone()
    }
}

/// Whether the user may have a right on a name when no fence stands.
pub(super) fn may_allow(permission: &Permission, right: Right, name: &str) -> bool {
    Layers::of(permission.pattern(right)).may_allow(name)
}

struct Layers<'a> {
    /// From the outermost in.
    layers: Vec<Layer>,
    original: &'a str,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Layer {
    owner: String,
    /// The escaped names, with `|` between them.
    names: String,
}

impl<'a> Layers<'a> {
    fn of(pattern: &'a str) -> Self {
        let mut all = Self { layers: Vec::new(), original: pattern };
        while all.peel().is_some() {}
        all
    }

    fn peel(&mut self) -> Option<()> {
        let wrapped = self.original.strip_prefix(BEFORE_OWNER).filter(|rest| rest.starts_with(PREFIX))?;
        let (owner, rest) = wrapped.split_once(BEFORE_NAMES)?;
        let (names, rest) = rest.split_once(BEFORE_PATTERN)?;
        self.original = rest.strip_suffix(END)?;
        self.layers.push(Layer { owner: owner.into(), names: names.into() });
        Some(())
    }

    fn may_allow(&self, name: &str) -> bool {
        Grant::new(self.original).covers(name) != Some(false)
    }

    fn into_text(self) -> String {
        let mut text = self.original.to_owned();
        for Layer { owner, names } in self.layers.into_iter().rev() {
            text = format!("{BEFORE_OWNER}{owner}{BEFORE_NAMES}{names}{BEFORE_PATTERN}{text}{END}");
        }
        text
    }
}

/// The broker matches bytes. Escaping every bracket by its number also keeps a name from passing for a fence's own text.
fn escape(name: &str) -> String {
    let escape_byte = |byte: u8| match byte {
        b'.' => r"\.".to_owned(),
        _ if byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_' => char::from(byte).into(),
        _ => format!(r"\x{byte:02x}"),
    };
    name.bytes().map(escape_byte).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::rules::Pattern;

    const ONE: &str = "lagomorph.migrate.1";
    const OTHER: &str = "lagomorph.migrate.2";

    fn on_writing(name: &str) -> Fence {
        Fence { write: vec![name.into()], ..Fence::default() }
    }

    #[rstest]
    fn a_fence_takes_away_one_name_and_nothing_else(
        #[values(".*", "^orders$|^events", "der", "(?i)^ORDERS", "^(?!amq)", "s$")] pattern: &str,
        #[values("orders", "ördérs", "a)$).*?(?:b", "amq.default")] fenced: &str,
    ) {
        let original = Permission::new("app").write(pattern);
        let permission = on_writing(fenced).around(&original, ONE);
        for name in ["orders", "orders.dead", "events", "amq.default", "amqxdefault", "reorders", fenced] {
            let expected = name != fenced && Pattern::new(pattern).matches(name).unwrap();
            assert_eq!(Pattern::new(&permission.write).matches(name), Some(expected), "{name}");
        }
        assert_eq!(Fence::default().around(&permission, ONE), original);
    }

    #[test]
    fn each_owner_lifts_only_its_own() {
        let original = Permission::unrestricted("app");
        let both = on_writing("b").around(&on_writing("a").around(&original, ONE), OTHER);
        assert_eq!(on_writing("a").around(&both, ONE), both);
        assert_eq!(Fence::default().around(&both, ONE), on_writing("b").around(&original, OTHER));
        assert_eq!(lifted(&both, |owner| owner == OTHER), on_writing("a").around(&original, ONE));
    }

    #[test]
    fn a_user_who_may_do_nothing_gains_nothing() {
        assert_eq!(on_writing("a").around(&Permission::new("app"), ONE), Permission::new("app"));
    }
}
