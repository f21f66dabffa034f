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

pub(crate) use decoder::MAX_ID_BYTES;
pub use decoder::{Decoded, Decoder, Skip};
pub(crate) use json::{MAX_RECORD_BYTES, json_object, walk_json};
pub use mapping::{DateOrder, Mapping, MappingError, Preset};
pub(crate) use paths::loose;
pub use paths::{Field, Found, Node};
pub use rejection::Rejection;
pub(crate) use times::{Times, date_order_of, is_compact_date, is_small_count, is_spreadsheet_day};
