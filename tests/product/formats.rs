//! What is written down stays readable, and its description stays true.

use std::path::Path;

use nextact_schemas::{Event, ItemList, List, Listing};
use schemars::schema_for;

/// Compares a generated file with the committed one. `TEST_REWRITE=1` rewrites it instead.
#[track_caller]
pub fn assert_current(file: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if std::env::var_os("TEST_REWRITE").is_some() {
        std::fs::write(&path, generated).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == generated,
        "{file} is out of date; run this test with TEST_REWRITE=1"
    );
}

#[test]
fn the_json_schemas_are_current() {
    for (name, schema) in [
        ("event", schema_for!(Event)),
        ("list", schema_for!(List)),
        ("item-list", schema_for!(ItemList)),
        ("listing", schema_for!(Listing)),
    ] {
        assert_current(&format!("schemas/json/{name}.json"), &format!("{:#}\n", schema.as_value()));
    }
}
