//! Lets the entries of a large estate share what they repeat.

use crate::table::Table;
use crate::text::{Name, Set};

const LONGEST_INLINE: usize = 23;
/// Few enough to stay in the cache. The tables that repeat are soon seen again.
const MOST_TABLES: usize = 512;

#[derive(Default)]
pub(super) struct Interner {
    names: Set<Name>,
    tables: Set<Table>,
}

impl Interner {
    pub fn name(&mut self, text: &str) -> Name {
        if text.len() <= LONGEST_INLINE {
            return Name::new_inline(text);
        }
        self.names.get(text).cloned().unwrap_or_else(|| {
            let name = Name::new(text);
            self.names.insert(name.clone());
            name
        })
    }

    pub fn table(&mut self, table: Table) -> Table {
        self.tables.get(&table).cloned().unwrap_or_else(|| {
            if self.tables.len() == MOST_TABLES {
                self.tables.clear();
            }
            self.tables.insert(table.clone());
            table
        })
    }
}
