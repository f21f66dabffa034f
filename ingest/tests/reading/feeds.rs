use nextact_ingest::log::read_feed;
use nextact_schemas::Listing;

use super::*;

/// The listings, or the first complaint.
fn feed(text: &str, item: Option<&str>) -> Result<Vec<Listing>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let (listings, report) =
        read_feed(file.path(), &Mapping::default(), item).map_err(|error| error.to_string())?;
    report.describe_bad_rows(1).map_or(Ok(listings.into_values().collect()), Err)
}

#[test]
fn a_feed_reads_the_same_in_every_usual_form() {
    let expected = Listing {
        available: false,
        title: Some("Shoe".into()),
        categories: vec!["a".into(), "b".into()],
        attributes: [("city".into(), "Turin".into())].into(),
        published_at: Some("2026-02-13T00:00:00Z".parse().unwrap()),
        ..Listing::bare("42".into())
    };
    let forms = [
        (serde_json::to_string(&expected).unwrap(), None),
        ("SKU;Name;Category;In stock;city;published_at;expires_at\r\n42;Shoe;b|a;0;Turin;13/02/2026;9999-12-31\r\n".into(), None),
        ("id,title,categories,availability,city,published_at\n42,Shoe,\"a, b\",out of stock,Turin,20260213".into(), None),
        (r#"{"code": 42.0, "title": "Shoe", "category": ["a", "b"], "available": "no", "city": "Turin", "published_at": 1770940800}"#.into(), Some("code")),
    ];
    for (text, item) in forms {
        assert_eq!(feed(&text, item), Ok(vec![expected.clone()]), "{text}");
    }
    assert_eq!(
        feed(r#"{"product": {"id": "x"}}"#, Some("product.id")).unwrap()[0].item,
        "x".into()
    );
    assert!(
        feed(r#"{"item": "x", "colour": ["red", "blue"]}"#, None).unwrap()[0]
            .has_attribute("colour", |colour| colour == "blue")
    );
}

#[test]
fn what_would_withdraw_the_wrong_items_is_refused() {
    let doubts = [
        ("id,sku\n1,x", None, "may be id or sku"),
        ("id,sku\n1,x", Some("idd"), "catalogue_item"),
        (r#"{"product": {"id": "x"}}"#, None, "one text or number"),
        ("item,title,available\nx,Hat", None, "2 cells instead of 3"),
        ("item,expires_at\nx,47000", None, "spreadsheet"),
        ("item,expires_at\nx,2030\ny,2030-01-01", None, "1970s"),
        ("item,expires_at\nx,01/02/2030", None, "--date-order"),
    ];
    for (text, item, cause) in doubts {
        assert!(feed(text, item).is_err_and(|complaint| complaint.contains(cause)), "{text}");
    }
}
