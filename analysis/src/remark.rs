//! Faults that show only while a source is read, such as an entry with no name.

use lagomorph_core::model::{Place, Section, Subject};

#[derive(Debug, Clone)]
pub(crate) struct Remark {
    pub slip: Slip,
    pub subject: Option<Subject>,
    pub place: Option<Place>,
    /// The field to point at.
    pub field: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Slip {
    /// An entry lacks a field, or has a value there that the broker cannot use.
    Unusable {
        section: Section,
        fault: Fault,
        /// The key that was probably meant to be that field.
        misspelt: Option<String>,
    },
    MisspeltKey {
        section: Section,
        key: String,
        meant: &'static str,
    },
    /// An argument stands beside `arguments`, not in it.
    StrayArgument {
        section: Section,
        key: String,
    },
    RepeatedSection(Section),
    NotAList(Section),
    MisspeltSection {
        key: String,
        meant: Section,
    },
    /// Shovels or operator policies are in a section of their own.
    BelongsInParameters(String),
    /// The entries at these places name no vhost, in a file that declares some.
    NoVhost(Vec<Option<Place>>),
    DeclaredTwice {
        subject: Subject,
        differs: bool,
    },
    /// A resource lacks a field, or has a value there that its tool or the broker cannot use.
    UnusableResource {
        kind: &'static str,
        field: String,
        expected: Expected,
    },
    /// A Kubernetes resource has a field that its schema lacks.
    UnknownField {
        kind: &'static str,
        key: String,
        meant: Option<String>,
    },
    /// A binding's key starts with `#`, and has no quotes.
    KeyIsAComment,
    CommaInUri {
        secret: String,
        key: &'static str,
    },
    /// Two resources for different objects have this title.
    SameName(String),
    Unresolved {
        field: String,
        cause: Unknown,
    },
    /// Two resources, which are given by their titles, disagree about a field of one object.
    Conflict {
        subject: Subject,
        first: String,
        later: String,
        field: String,
    },
    /// A stored topology holds a remark only in words.
    Recorded {
        effect: Effect,
        message: String,
        help: String,
    },
}

/// Why a value of a resource is not known.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Unknown {
    Placeholder(String),
    AfterApply,
    Sensitive,
    /// A URI is in the Secret of this name, which is not among the files.
    UriInSecret(String),
    /// So is a user's name.
    NameInSecret(String),
    /// The User of this name is not among the files.
    AbsentUser(String),
    GeneratedName,
}

/// A field of an entry, and what it must be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Fault {
    pub field: &'static str,
    pub expected: Expected,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Expected {
    Text,
    Number,
    Flag,
    UnquotedFlag,
    List,
    Object,
    ObjectWithKeys,
    ObjectOfNumbers,
    ObjectWithoutNull,
    DestinationType,
    OneForEachPartition,
}

/// What the broker makes of a slip.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Effect {
    ImportFails,
    Ignored,
    Conflict,
    Unknown,
}

impl Remark {
    /// Whether its message has the name of its subject. Only that of a duplicate does.
    pub fn names_its_subject(&self) -> bool {
        match self.slip {
            Slip::DeclaredTwice { .. } | Slip::Conflict { .. } => true,
            // A duplicate is the only remark that the broker ignores and that points at a name.
            Slip::Recorded { effect, .. } => effect == Effect::Ignored && self.field.as_deref() == Some("name"),
            _ => false,
        }
    }
}

impl Unknown {
    /// Whether a variable stands for the value, so that a plan can be given it.
    pub fn is_a_variable(&self) -> bool {
        matches!(self, Self::UriInSecret(_))
    }

    fn message(&self, field: &str) -> String {
        match self {
            Self::Placeholder(text) => format!("`{field}` is `{text}`, which is filled in later"),
            Self::AfterApply => format!("`{field}` is known only after the apply"),
            Self::Sensitive => format!("`{field}` is marked as sensitive, and is not looked at"),
            Self::UriInSecret(name) => format!("a URI is in the Secret `{name}`, and the files do not have it"),
            Self::NameInSecret(name) => {
                format!("a user's name is in the Secret `{name}`, and the files do not have it")
            }
            Self::AbsentUser(name) => format!("`{field}` names the User `{name}`, which is not among the files"),
            Self::GeneratedName => "the operator makes up a user's name".into(),
        }
    }

    fn help(&self) -> &'static str {
        match self {
            Self::Placeholder(text) if text.contains("{{") => {
                "Render it first: `helm template RELEASE CHART | lagomorph audit -`."
            }
            Self::Placeholder(_) => "Fill it in first, as your deployment does.",
            Self::AfterApply => {
                "Refer to an attribute that is known beforehand, such as `name`, or audit the state after the apply."
            }
            Self::Sensitive => "Wrap it in `nonsensitive()` if it is no secret.",
            Self::UriInSecret(_) | Self::NameInSecret(_) => {
                "Add the Secret to the files. A placeholder will do for a password."
            }
            Self::AbsentUser(_) => "Add the User to the files.",
            Self::GeneratedName => "Give the User a `spec.importCredentialsSecret`, if its name matters.",
        }
    }
}

impl Expected {
    pub fn at(self, field: &'static str) -> Fault {
        Fault { field, expected: self }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Text => "a string",
            Self::Number => "a number",
            Self::Flag => "`true` or `false`",
            Self::UnquotedFlag => "`true` or `false`, without quotes",
            Self::List => "a list, which may be empty",
            Self::Object => "an object",
            Self::ObjectWithKeys => "an object with at least one key",
            Self::ObjectOfNumbers => "an object of numbers",
            Self::ObjectWithoutNull => "an object with no null in it",
            Self::DestinationType => "`queue` or `exchange`",
            Self::OneForEachPartition => "a list with a string for each partition",
        }
    }
}

impl Slip {
    pub fn effect(&self) -> Effect {
        match self {
            Self::Unusable { .. } | Self::NotAList(_) | Self::NoVhost(_) | Self::UnusableResource { .. } => {
                Effect::ImportFails
            }
            Self::CommaInUri { .. } => Effect::ImportFails,
            Self::Conflict { .. } | Self::SameName(_) => Effect::Conflict,
            Self::Unresolved { .. } => Effect::Unknown,
            Self::Recorded { effect, .. } => *effect,
            _ => Effect::Ignored,
        }
    }

    pub fn message(&self) -> String {
        match self {
            Self::Unusable { section, fault, .. } => {
                format!("an entry of `{}` has no usable `{}`, so the import fails there", section.key(), fault.field)
            }
            Self::MisspeltKey { section, key, .. } | Self::StrayArgument { section, key } => {
                format!("the broker ignores `{key}` on an entry of `{}`", section.key())
            }
            Self::RepeatedSection(section) => {
                format!("`{}` appears twice, and the broker reads only one", section.key())
            }
            Self::NotAList(section) => format!("`{}` is not a list, so the import fails", section.key()),
            Self::MisspeltSection { key, .. } | Self::BelongsInParameters(key) => {
                format!("the broker ignores the section `{key}`, and creates nothing in it")
            }
            Self::NoVhost(places) => {
                let count = places.len();
                format!("this file declares vhosts, and {count} of its entries name none, so the import fails")
            }
            Self::DeclaredTwice { subject, differs } => {
                let how = if *differs { " with different settings" } else { "" };
                format!("{subject} is declared twice{how}, and the broker keeps only one entry")
            }
            Self::UnusableResource { kind, field, .. } => {
                format!("a resource of kind `{kind}` has no usable `{field}`, so it makes nothing")
            }
            Self::UnknownField { kind, key, .. } => {
                format!("a resource of kind `{kind}` has no field `spec.{key}`, so Kubernetes drops or refuses it")
            }
            Self::KeyIsAComment => "a binding has the empty key, because YAML takes its `#` for a comment".into(),
            Self::CommaInUri { secret, key } => {
                format!("the operator splits `{key}` of the Secret `{secret}` at each comma, and a piece is no URI")
            }
            Self::SameName(title) => format!("two resources are both the {title}, and Kubernetes keeps only the later"),
            Self::Unresolved { field, cause } => cause.message(field),
            Self::Conflict { subject, first, later, field } => {
                format!("{first} and {later} both declare {subject}, and differ in `{field}`")
            }
            Self::Recorded { message, .. } => message.clone(),
        }
    }

    pub fn help(&self) -> String {
        match self {
            Self::Unusable { fault, misspelt: Some(key), .. } => format!("Rename `{key}` to `{}`.", fault.field),
            Self::Unusable { fault, .. } => format!("Give it `{}` as {}.", fault.field, fault.expected.words()),
            Self::MisspeltKey { meant, .. } => format!("Rename it to `{meant}`."),
            Self::StrayArgument { .. } => "Move it into `arguments`.".into(),
            Self::RepeatedSection(_) => "Join the two lists.".into(),
            Self::NotAList(_) => "Wrap it in `[` and `]`.".into(),
            Self::MisspeltSection { meant, .. } => format!("Rename it to `{}`.", meant.key()),
            Self::BelongsInParameters(_) => "Write these as entries of `parameters`, with a `component`.".into(),
            Self::NoVhost(_) => "Add `vhost` to each entry.".into(),
            Self::DeclaredTwice { .. } => "Remove one of them.".into(),
            Self::UnusableResource { field, expected, .. } => format!("Give it `{field}` as {}.", expected.words()),
            Self::UnknownField { meant: Some(meant), .. } => format!("Write it as `spec.{meant}`."),
            Self::UnknownField { .. } => "Remove it. The operator cannot make an internal exchange.".into(),
            Self::KeyIsAComment => "Put the key in quotes.".into(),
            Self::CommaInUri { .. } => "Write a comma in a password as `%2C`.".into(),
            Self::SameName(_) => "Give each a `metadata.name` of its own.".into(),
            Self::Unresolved { cause, .. } => cause.help().into(),
            Self::Conflict { .. } => "Remove one of them, or make them agree.".into(),
            Self::Recorded { help, .. } => help.clone(),
        }
    }
}
