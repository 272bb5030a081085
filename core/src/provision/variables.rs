//! `${NAME}` in place of a secret, so that a desired state can be kept where others read it.
//!
//! A variable can stand in a password, a hash, a parameter's token or URI, and the login of a URI in any other text.

use std::collections::BTreeSet;

use serde_json::Value;

use super::object::Object;
use crate::model::{Definitions, Fields, ObjectId, Place, Qualifier, User, Vhost};
use crate::redact::{self, REDACTED};
use crate::secret::Secret;

/// Gives the value of a variable by its name.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A `${` that could not be filled in.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unfilled {
    /// The variable, which is not set or is empty. `None` if no name and `}` follow.
    pub name: Option<String>,
    /// The entry that it is in.
    pub place: Option<Place>,
    /// The keys that lead from the entry to the text.
    pub path: Vec<String>,
}

/// A variable that has taken the place of a secret.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// The secret, if the source had it.
    pub value: Option<Secret>,
}

/// Fills in every variable that has a value, and returns the others.
pub fn fill(definitions: &mut Definitions, lookup: Lookup<'_>) -> Vec<Unfilled> {
    let mut filler = Filler { lookup, place: None, unfilled: Vec::new() };
    for vhost in &mut definitions.vhosts {
        edit_vhost(vhost, filler.at(vhost.origin.place));
    }
    for user in &mut definitions.users {
        edit_user(user, filler.at(user.origin.place));
    }
    for own in &mut definitions.parameters {
        edit_parameter(&own.name, &mut own.value, filler.at(own.origin.place));
    }
    for own in &mut definitions.global_parameters {
        edit_parameter(&own.name, &mut own.value, filler.at(own.origin.place));
    }
    for own in &mut definitions.queues {
        edit_fields(&mut own.arguments, "arguments", filler.at(own.origin.place));
    }
    for own in &mut definitions.exchanges {
        edit_fields(&mut own.arguments, "arguments", filler.at(own.origin.place));
    }
    for own in &mut definitions.bindings {
        edit_fields(&mut own.arguments, "arguments", filler.at(own.origin.place));
    }
    for own in &mut definitions.policies {
        edit_fields(&mut own.definition, "definition", filler.at(own.origin.place));
    }
    filler.unfilled
}

pub(super) fn fill_object(object: &mut Object, lookup: Lookup<'_>) -> Vec<Unfilled> {
    let mut filler = Filler { lookup, place: None, unfilled: Vec::new() };
    edit_object(object, &mut filler);
    filler.unfilled
}

/// A quick test that spares nearly every object a closer look.
pub(super) fn may_hold_a_secret(object: &Object) -> bool {
    let fields = match object {
        Object::User(_) | Object::Parameter(_) | Object::GlobalParameter(_) => return true,
        Object::Vhost(own) => return own.description.as_ref().is_some_and(|text| text.contains("://")),
        Object::Queue(own) => &own.arguments,
        Object::Exchange(own) => &own.arguments,
        Object::Binding(own) => &own.arguments,
        Object::Policy(own) => &own.definition,
        _ => return false,
    };
    fields.may_hold_a_uri()
}

/// Whether a text has variables, and beside them nothing but punctuation.
fn is_made_of_variables(text: &str) -> bool {
    let is_punctuation = |text: &str| !text.contains(char::is_alphanumeric);
    let starts_with_name =
        |piece: &str| piece.split_once('}').is_some_and(|(name, rest)| is_name(name) && is_punctuation(rest));
    text.split_once("${").is_some_and(|(start, rest)| is_punctuation(start) && rest.split("${").all(starts_with_name))
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// What a text in which a variable may stand is.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Secret,
    /// One that the broker connects to.
    Address,
    /// Any other text with a URI that has a login.
    Mention,
}

trait Editor {
    fn edit(&mut self, slot: Slot, path: &[String], text: &str) -> String;
}

fn edit_object(object: &mut Object, editor: &mut impl Editor) {
    match object {
        Object::Vhost(own) => edit_vhost(own, editor),
        Object::User(own) => edit_user(own, editor),
        Object::Parameter(own) => edit_parameter(&own.name, &mut own.value, editor),
        Object::GlobalParameter(own) => edit_parameter(&own.name, &mut own.value, editor),
        Object::Queue(own) => edit_fields(&mut own.arguments, "arguments", editor),
        Object::Exchange(own) => edit_fields(&mut own.arguments, "arguments", editor),
        Object::Binding(own) => edit_fields(&mut own.arguments, "arguments", editor),
        Object::Policy(own) => edit_fields(&mut own.definition, "definition", editor),
        _ => {}
    }
}

fn edit_vhost(vhost: &mut Vhost, editor: &mut impl Editor) {
    if let Some(description) = &mut vhost.description {
        edit_mention(&["description".into()], description, editor);
    }
}

fn edit_user(user: &mut User, editor: &mut impl Editor) {
    for (field, secret) in [("password", &mut user.password), ("password_hash", &mut user.password_hash)] {
        if let Some(secret) = secret {
            *secret = editor.edit(Slot::Secret, &[field.into()], secret.expose()).into();
        }
    }
}

fn edit_parameter(name: &str, value: &mut Value, editor: &mut impl Editor) {
    edit_texts(value, &mut vec!["value".into()], &mut |path, text| {
        let key = path.last().map_or("", String::as_str);
        if redact::is_secret_key(if path.len() == 1 { name } else { key }) {
            *text = editor.edit(Slot::Secret, path, text);
        } else if key.ends_with("uri") {
            *text = editor.edit(Slot::Address, path, text);
        } else {
            edit_mention(path, text, editor);
        }
    });
}

/// An argument under a name such as `token` is no secret, since routing may depend on it.
fn edit_fields(fields: &mut Fields, field: &str, editor: &mut impl Editor) {
    if fields.may_hold_a_uri() {
        let mut map = fields.to_map();
        for (key, value) in &mut map {
            edit_texts(value, &mut vec![field.into(), key.clone()], &mut |path, text| edit_mention(path, text, editor));
        }
        *fields = map.into();
    }
}

fn edit_mention(path: &[String], text: &mut String, editor: &mut impl Editor) {
    if text.contains("://") && redact::uri(text) != *text {
        *text = editor.edit(Slot::Mention, path, text);
    }
}

fn edit_texts(value: &mut Value, path: &mut Vec<String>, edit: &mut dyn FnMut(&[String], &mut String)) {
    match value {
        Value::String(text) => edit(path, text),
        Value::Array(items) => items.iter_mut().for_each(|item| edit_texts(item, path, edit)),
        Value::Object(members) => {
            for (key, member) in members {
                path.push(key.clone());
                edit_texts(member, path, edit);
                path.pop();
            }
        }
        _ => {}
    }
}

struct Filler<'a> {
    lookup: Lookup<'a>,
    place: Option<Place>,
    unfilled: Vec<Unfilled>,
}

impl Filler<'_> {
    fn at(&mut self, place: Option<Place>) -> &mut Self {
        self.place = place;
        self
    }
}

impl Editor for Filler<'_> {
    fn edit(&mut self, _: Slot, path: &[String], text: &str) -> String {
        let mut pieces = text.split("${");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_once('}').filter(|(name, _)| is_name(name)).unzip();
            if let Some(value) = name.and_then(self.lookup).filter(|value| !value.is_empty()) {
                filled.extend([value.as_str(), rest.unwrap_or_default()]);
            } else {
                filled.extend(["${", piece]);
                self.unfilled.push(Unfilled { name: name.map(Into::into), place: self.place, path: path.to_vec() });
            }
        }
        filled
    }
}

/// Puts a variable of its own in the place of each secret.
#[derive(Default)]
pub(super) struct Hider {
    pub variables: Vec<Variable>,
    /// Whether the source has lost the logins of its URIs, so that each one with a host needs a variable for that.
    lacks_logins: bool,
    taken: BTreeSet<String>,
    /// The start of the names for the object in hand.
    stem: String,
}

impl Hider {
    pub fn for_lost_logins() -> Self {
        Self { lacks_logins: true, ..Self::default() }
    }

    pub fn hide(&mut self, object: &mut Object) {
        if may_hold_a_secret(object) {
            self.stem = stem_of(&object.id());
            edit_object(object, self);
        }
    }

    fn variable(&mut self, ending: &str, secret: Option<&str>) -> String {
        let words = format!("{} {ending}", self.stem).to_ascii_uppercase();
        let words = words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let plain = Vec::from_iter(words).join("_");
        let mut name = plain.clone();
        for number in 2.. {
            if self.taken.insert(name.clone()) {
                break;
            }
            name = format!("{plain}_{number}");
        }
        let placeholder = format!("${{{name}}}");
        self.variables.push(Variable { name, value: secret.filter(|secret| *secret != REDACTED).map(Into::into) });
        placeholder
    }

    fn hide_in_uri(&mut self, slot: Slot, key: &str, uri: &str) -> String {
        if slot == Slot::Address && !redact::has_plain_login(uri) {
            let is_clean = !uri.contains('@') && redact::uri(uri) == uri && uri != REDACTED;
            return if is_clean { uri.into() } else { self.variable(key, Some(uri)) };
        }
        let mut hidden = String::new();
        let mut copied = 0;
        for span in redact::secret_spans(uri).into_iter().filter(|span| !is_made_of_variables(&uri[span.clone()])) {
            hidden += &uri[copied..span.start];
            copied = span.end;
            hidden += &self.variable(&format!("{key} password"), (!self.lacks_logins).then_some(&uri[span]));
        }
        hidden += &uri[copied..];
        if self.lacks_logins
            && slot == Slot::Address
            && let Some((scheme, rest)) = hidden.split_once("://")
            && !rest.is_empty()
            && !rest.starts_with(['/', '?'])
        {
            return format!("{scheme}://{}@{rest}", self.variable(&format!("{key} login"), None));
        }
        hidden
    }
}

impl Editor for Hider {
    fn edit(&mut self, slot: Slot, path: &[String], text: &str) -> String {
        let key = path.last().map_or("", String::as_str);
        match slot {
            _ if text.is_empty() || is_made_of_variables(text) => text.into(),
            Slot::Secret => self.variable(key, Some(text)),
            Slot::Address | Slot::Mention => self.hide_in_uri(slot, key, text),
        }
    }
}

/// The prefix keeps a user called `db` from getting the `DB_PASSWORD` that a pipeline has for another purpose.
fn stem_of(id: &ObjectId) -> String {
    let component = if let Some(Qualifier::Name(component)) = &id.qualifier { component } else { "" };
    format!("MQ {component} {} {}", id.vhost(), id.name)
}
