//! The tools that declare a topology one resource at a time, and their words for the fields of definitions.

pub(crate) mod kubernetes;
pub(crate) mod terraform;

use lagomorph_core::model::{Section, SubjectKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Dialect {
    /// The resources of the messaging topology operator.
    Kubernetes,
    Terraform,
}

/// How one kind of resource becomes an entry of definitions.
#[derive(Debug)]
pub(crate) struct Schema {
    pub dialect: Dialect,
    /// Such as `Queue`, or `rabbitmq_queue`.
    pub kind: &'static str,
    pub section: Section,
    /// What a parameter is.
    pub component: Option<&'static str>,
    /// Each field of the resource, and then the field of the entry that it gives. Dots part the steps of a path.
    pub fields: FieldPairs,
}

/// The resource that an entry was made from.
#[derive(Debug, Clone)]
pub(crate) struct Anchor {
    pub schema: &'static Schema,
    /// Its name in Kubernetes, or its address in Terraform.
    pub name: String,
    /// The position of its document in the source.
    pub document: usize,
    /// The keys and positions that lead to it in that document.
    pub path: Vec<String>,
    /// Whether it may be transient only because nobody has said otherwise.
    pub omits_durable: bool,
    /// The settings whose type the tool changes as it sends them, each with the way out.
    pub traps: Vec<(String, &'static str)>,
}

type FieldPairs = &'static [(&'static str, &'static str)];

impl Dialect {
    const fn kind(self, kind: &'static str, section: Section, fields: FieldPairs) -> Schema {
        Schema { dialect: self, kind, section, component: None, fields }
    }

    const fn parameter(self, kind: &'static str, component: &'static str, fields: FieldPairs) -> Schema {
        Schema { component: Some(component), ..self.kind(kind, Section::Parameters, fields) }
    }

    fn schemas(self) -> &'static [Schema] {
        match self {
            Self::Kubernetes => kubernetes::SCHEMAS,
            Self::Terraform => terraform::SCHEMAS,
        }
    }

    pub fn schema(self, kind: &str) -> Option<&'static Schema> {
        self.schemas().iter().find(|schema| schema.kind == kind)
    }

    /// What the user sees when the broker refuses a resource.
    pub fn failure(self) -> &'static str {
        match self {
            Self::Kubernetes => "its resource never becomes ready",
            Self::Terraform => "Terraform's apply fails",
        }
    }

    /// Advice to declare a queue, an exchange, a vhost or a user.
    pub fn declaring(self, kind: SubjectKind) -> String {
        let section = match kind {
            SubjectKind::Queue => Section::Queues,
            SubjectKind::Exchange => Section::Exchanges,
            SubjectKind::Vhost => Section::Vhosts,
            _ => Section::Users,
        };
        let schema = self.schemas().iter().find(|schema| schema.section == section);
        format!("declare it in a resource of kind `{}`", schema.map_or("", |schema| schema.kind))
    }
}

impl Schema {
    /// A field of the resource, as its user writes it.
    pub fn spelt(&self, own: &str) -> String {
        match self.dialect {
            Dialect::Kubernetes => format!("spec.{own}"),
            Dialect::Terraform => own.replace(".0.", "."),
        }
    }

    /// The paths in the resource that may have given a field of the entry, the likeliest first.
    pub fn paths_to<'a>(&self, field: &'a str) -> Vec<Vec<&'a str>> {
        let mut paths = Vec::new();
        for (own, given) in self.fields {
            let steps = own.split('.');
            if *given == field {
                paths.insert(0, steps.collect());
            } else if let Some(key) = field.strip_prefix(given).and_then(|rest| rest.strip_prefix('.')) {
                paths.push(steps.chain([key]).collect());
            }
        }
        paths
    }

    /// The user's word for a field of the entry, which is given by its path or by its last key.
    pub fn word_for(&self, field: &str) -> Option<String> {
        let (own, _) = self.fields.iter().find(|(_, given)| *given == field || last_step(given) == field)?;
        Some(self.spelt(own))
    }
}

impl Anchor {
    pub fn dialect(&self) -> Dialect {
        self.schema.dialect
    }

    /// "Queue `orders`", or an address.
    pub fn title(&self) -> String {
        match self.dialect() {
            Dialect::Kubernetes => format!("{} `{}`", self.schema.kind, self.name),
            Dialect::Terraform => format!("`{}`", self.name),
        }
    }

    /// Advice on a field, with the tool's own name for each field that it quotes.
    pub fn advise(&self, help: &str, field: Option<&str>) -> String {
        if let Some((_, way_out)) = self.traps.iter().find(|(key, _)| Some(key.as_str()) == field) {
            return (*way_out).into();
        }
        let mut pieces: Vec<String> = help.split('`').map(String::from).collect();
        for quoted in pieces.iter_mut().skip(1).step_by(2) {
            // A plain word, such as `queue`, is more likely a value than a field of another kind of resource.
            let is_distinct = quoted.contains(['-', '_']) || quoted == "durable";
            let others = self.dialect().schemas().iter().filter(|_| is_distinct);
            let own = Some(self.schema).filter(|_| !matches!(quoted.as_str(), "queue" | "exchange"));
            if let Some(word) = own.into_iter().chain(others).find_map(|schema| schema.word_for(quoted)) {
                *quoted = word;
            }
        }
        pieces.join("`")
    }
}

fn last_step(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}
