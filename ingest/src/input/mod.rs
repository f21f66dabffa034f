//! From a record of any shape, a message or a file's row, to events.
//!
//! A [`Mapping`] says where the fields are. It is compiled into a tree of paths; a reader walks
//! its record beside that tree and notes what it finds; the [`Decoder`] makes events of that.

mod decoder;
mod json;
mod mapping;
mod names;
mod paths;
mod rejection;
mod times;

pub use decoder::{Decoded, Decoder, Skip};
pub use json::{MAX_RECORD_BYTES, walk_json};
pub use mapping::{DateOrder, Mapping, MappingError, Preset};
pub use paths::{Field, Found, Node};
pub use rejection::Rejection;
pub use times::{date_order_of, is_compact_date, is_spreadsheet_day};
