//! Parquet, nested or flat. Only the columns that the mapping leads into are read.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use nextact_schemas::Timestamp;
use parquet::basic::{LogicalType, TimeUnit};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::{Field as Value, Row};
use parquet::schema::types::Type;

use super::parts::Part;
use super::{Layout, LogError, Visit};
use crate::input::{Decoder, Found, Node};

pub fn scan<'a>(
    part: &Part,
    file: File,
    decoder: &'a Decoder,
    visit: Visit<'_, 'a>,
) -> Result<Layout, LogError> {
    let failed = |cause| part.unreadable(cause);
    let reader = SerializedFileReader::new(file).map_err(failed)?;
    let schema = reader.metadata().file_metadata().schema();
    let columns = schema.get_fields().iter().map(|column| column.name().to_owned()).collect();
    let wanted = schema.get_fields().iter().filter_map(|column| {
        Some((
            column.clone(),
            (decoder.root.child(column.name())?, column.get_basic_info().logical_type_ref()),
        ))
    });
    let (wanted, nodes): (Vec<_>, Vec<_>) = wanted.unzip();
    let layout = Layout { format: "Parquet".into(), columns };
    if wanted.is_empty() {
        return Ok(layout);
    }
    let projection =
        Type::group_type_builder(schema.name()).with_fields(wanted).build().map_err(failed)?;
    let mut rows = reader.get_row_iter(Some(projection)).map_err(failed)?;
    let mut found = Found::default();
    for number in 1.. {
        // The row reader panics on some damage and on types that it does not know.
        let row = catch_unwind(AssertUnwindSafe(|| rows.next())).map_err(|_| {
            part.unreadable(format!("row {number} is damaged or of an unknown type"))
        })?;
        let Some(row) = row.transpose().map_err(failed)? else { break };
        part.begin(decoder, &mut found);
        row.get_column_iter()
            .zip(&nodes)
            .for_each(|((_, value), (node, kind))| walk_column(value, *kind, node, &mut found));
        if visit(number, Ok(&found)).is_break() {
            break;
        }
    }
    Ok(layout)
}

/// The row reader drops what a column's type says of a time's unit and zone, and of a UUID.
fn walk_column<'a>(
    value: &Value,
    kind: Option<&LogicalType>,
    node: &'a Node,
    found: &mut Found<'a>,
) {
    match (kind, value) {
        (
            Some(LogicalType::Timestamp(kind)),
            Value::Long(count) | Value::TimestampMillis(count) | Value::TimestampMicros(count),
        ) => {
            let time = match kind.unit {
                TimeUnit::MILLIS => Timestamp::from_millis(*count),
                TimeUnit::MICROS => Timestamp::from_micros(*count),
                TimeUnit::NANOS => Timestamp::from_micros(count.div_euclid(1_000)),
            };
            let text = time.to_string();
            found.offer(
                node,
                if kind.is_adjusted_to_u_t_c { &text } else { text.trim_end_matches('Z') },
            );
        }
        (Some(LogicalType::Uuid), Value::Bytes(bytes)) if bytes.len() == 16 => {
            let hex: String = bytes.data().iter().map(|byte| format!("{byte:02x}")).collect();
            found.offer(
                node,
                &[&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"),
            );
        }
        _ => walk(value, node, found),
    }
}

fn walk<'a>(value: &Value, node: &'a Node, found: &mut Found<'a>) {
    // Times are spelled out, so that their unit need not be guessed from their size.
    let mut offer_micros = |micros| found.offer(node, &Timestamp::from_micros(micros).to_string());
    match value {
        Value::Null => {}
        Value::TimestampMicros(micros) => offer_micros(*micros),
        Value::TimestampMillis(millis) => offer_micros(millis.saturating_mul(1_000)),
        Value::Date(days) => offer_micros(i64::from(*days).saturating_mul(86_400_000_000)),
        Value::Str(text) => found.offer(node, text),
        Value::Bytes(bytes) => match bytes.as_utf8() {
            Ok(text) => found.offer(node, text),
            Err(_) => found.offer_unusable(node),
        },
        // A data frame turns a column of whole numbers into floats as soon as one is missing.
        Value::Double(number) if number.is_nan() => {}
        Value::Double(number) => found.offer(node, &number.to_string()),
        Value::Float(number) => walk(&Value::Double((*number).into()), node, found),
        Value::ListInternal(list) => {
            list.elements().iter().for_each(|element| walk(element, node, found))
        }
        Value::Group(row) => walk_row(row, node, found),
        Value::MapInternal(map) => {
            for (key, value) in map.entries() {
                if let Value::Str(key) = key
                    && let Some(child) = node.child(key)
                {
                    walk(value, child, found);
                }
            }
        }
        Value::Bool(_) => found.offer_unusable(node),
        Value::Decimal(_) => found.offer(node, value.to_string().trim_end_matches('.')),
        number => found.offer(node, &number.to_string()),
    }
}

fn walk_row<'a>(row: &Row, node: &'a Node, found: &mut Found<'a>) {
    for (name, value) in row.get_column_iter() {
        if let Some(child) = node.child(name) {
            walk(value, child, found);
        }
    }
}
