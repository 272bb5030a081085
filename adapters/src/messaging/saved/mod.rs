//! Files of messages: JSON Lines, with one message to a line.
//!
//! | Part | Job |
//! |---|---|
//! | `json` | JSON that keeps the order of an object, and says where it is damaged |
//! | `fields` | Header values, with their AMQP types |
//! | `line` | One message |
//! | `reader`, `writer` | A whole file |

mod fields;
mod json;
mod line;
mod reader;
mod writer;

pub use line::SavedMessage;
pub use reader::{SavedFile, SavedFrom};
pub use writer::{Originals, SaveFile};
