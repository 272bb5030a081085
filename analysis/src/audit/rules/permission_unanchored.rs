//! Patterns that were written as a name or a glob, and that match more.

use lagomorph_core::rules::built_in::spelt_out;
use lagomorph_core::rules::permissions::GrantSet;

use crate::audit::rule::{Blame, Context, Findings, Rule, Violation};
use crate::audit::scoped::{self, Scope};
use crate::text;
use crate::topology::Node;

pub(super) const RULE: Rule = Rule {
    id: "permission-unanchored",
    severity: "warning",
    summary: "A pattern that was meant as a name or a glob also matches other objects.",
    details: "A permission is a regular expression that may match anywhere in a name, so `orders` covers \
        `billing.orders`, and `app.*` covers `apple`. A name that starts with the pattern's word, such as \
        `orders.retry`, is taken to be meant.",
    fix: "Start the pattern with `^`, and write a dot as `\\.`.",
    needs: &["permissions", "queues", "exchanges"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    for (vhost, scopes) in scoped::scopes(cx, |pattern| Intent::of(pattern).is_some()) {
        let patterns = GrantSet::new(scopes.iter().map(|scope| scope.pattern));
        let mut all = Vec::new();
        for scope in &scopes {
            all.extend(Intent::of(scope.pattern).map(|intent| Overreach { scope, intent, strays: Vec::new() }));
        }
        for object in scoped::objects(cx.topology, vhost) {
            for cover in patterns.covering(object.name) {
                let overreach = &mut all[cover.position];
                if cover.is_sure && !overreach.intent.includes(object.name) {
                    overreach.strays.push(object.node);
                }
            }
        }
        for mut overreach in all.into_iter().filter(|overreach| !overreach.strays.is_empty()) {
            overreach.strays.sort_unstable();
            found.report(&overreach);
        }
    }
}

/// How the names start that the writer of a pattern had in mind: one stem for each of its alternatives.
struct Intent(Vec<Stem>);

struct Stem {
    text: String,
    /// A glob such as `app*` asks for whatever follows.
    is_open: bool,
}

impl Intent {
    /// `None` if the pattern shows that its writer thought of where it matches.
    fn of(pattern: &str) -> Option<Self> {
        let unwrapped = pattern.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(pattern);
        let alternatives = match unwrapped.strip_prefix('^') {
            // In `^a|b$`, each anchor holds for only one of the two.
            Some(rest) if rest.contains('|') && rest.matches(['^', '$']).eq(["$"]) => rest.strip_suffix('$')?,
            // In `^dev*`, the star repeats the last letter, and may leave it out.
            Some(rest) if rest.strip_suffix('*').is_some_and(|word| word.ends_with(char::is_alphanumeric)) => rest,
            _ => unwrapped,
        };
        alternatives.split('|').map(Stem::of).collect::<Option<_>>().map(Self)
    }

    fn includes(&self, name: &str) -> bool {
        self.0.iter().any(|stem| {
            // A digit, a capital or any mark starts another word.
            let ends_a_word = |rest: &str| stem.is_open || !rest.starts_with(char::is_lowercase);
            name.strip_prefix(&stem.text).is_some_and(ends_a_word)
        })
    }

    fn as_pattern(&self) -> String {
        let stems = self.0.iter().map(|stem| {
            let word_end = if stem.is_open { "" } else { "($|[._-])" };
            format!("^{}{word_end}", stem.text.replace('.', r"\."))
        });
        Vec::from_iter(stems).join("|")
    }
}

impl Stem {
    fn of(alternative: &str) -> Option<Self> {
        let plain = alternative.replace(r"\.", ".");
        let is_like_a_glob =
            plain.chars().all(|character| character.is_alphanumeric() || "._-:/ *".contains(character));
        let before_wildcard = plain.split('*').next()?;
        let text = before_wildcard.trim_end_matches(|character: char| !character.is_alphanumeric());
        let is_open = plain.contains('*') && text == before_wildcard;
        let starts_with_a_word = text.starts_with(char::is_alphanumeric);
        (is_like_a_glob && starts_with_a_word).then(|| Self { text: text.into(), is_open })
    }
}

struct Overreach<'a> {
    scope: &'a Scope<'a>,
    intent: Intent,
    strays: Vec<Node>,
}

impl Violation for Overreach<'_> {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        self.scope.blame(blame);
        blame.about_nodes(self.strays.iter().copied());
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let names = cx.subjects(&self.strays).map(|subject| spelt_out(&subject.name).to_owned());
        format!("{} also matches {}", self.scope.in_words(), text::list(names))
    }

    fn help(&self, _: &Context<'_>) -> String {
        format!(
            "A pattern is a regular expression, and matches anywhere in a name. Write `{}` for the names that start so.",
            self.intent.as_pattern()
        )
    }
}
