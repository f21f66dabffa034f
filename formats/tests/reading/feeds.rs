use nextact_formats::feed::{Feed, FeedMapping, ItemMessage, ItemMessages, read_feed};
use nextact_schemas::Listing;
use serde_json::json;

use super::*;

/// The listings, or the first complaint.
fn feed(text: &str, item: Option<&str>) -> Result<Vec<Listing>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let mapping = FeedMapping {
        item: item.into_iter().map(String::from).collect(),
        ..FeedMapping::default()
    };
    let Feed { listings, report, .. } =
        read_feed(file.path(), &mapping, &Mapping::default()).map_err(|error| error.to_string())?;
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
}

#[test]
fn what_would_withdraw_the_wrong_items_is_refused() {
    let doubts = [
        ("id,sku\n1,x", None, "may be id or sku"),
        ("id,sku\n1,x", Some("idd"), "catalogue_item"),
        (r#"{"product": {"code": "x"}}"#, None, "one text or number"),
        ("item,title,available\nx,Hat", None, "2 cells instead of 3"),
        ("item,expires_at\nx,47000", None, "spreadsheet"),
        ("item,expires_at\nx,2030\ny,2030-01-01", None, "1970s"),
        ("item,expires_at\nx,01/02/2030", None, "--date-order"),
    ];
    for (text, item, cause) in doubts {
        assert!(feed(text, item).is_err_and(|complaint| complaint.contains(cause)), "{text}");
    }
}

/// Each served item with its group and categories.
fn served(text: &str) -> Vec<String> {
    let describe = |it: &Listing| {
        let group = it.group.as_ref().map_or("-", |group| group.as_str());
        format!("{} {group} {}", it.item, it.categories.join("+"))
    };
    feed(text, None)
        .unwrap()
        .iter()
        .filter(|listing| listing.is_served(WALL))
        .map(describe)
        .collect()
}

fn text_of(name: &str) -> String {
    std::fs::read_to_string(exports::input(name)).unwrap()
}

#[test]
fn each_vendors_feed_serves_only_what_is_on_sale() {
    let woo = "ID,Type,SKU,Name,Published,In stock?,Categories,Parent\n\
        1,variable,HAT,Hat,1,1,\"Wear > Hats\\, caps, Sale\",\n2,variation,,Hat S,1,0,,HAT\n3,variation,,Hat L,1,backorder,,id:1\n\
        4,variable,,Draft,-1,1,,\n5,variation,,Draft S,1,1,,id:4\n6,simple,,Pending,2,1,,\n";
    let magento = "sku,store_view_code,name,product_online,visibility,is_in_stock,categories,configurable_variations\n\
        S,,Tee S,1,Not Visible Individually,1,,\nL,,Tee L,1,Not Visible Individually,0,,\n\
        T,,Tee,1,\"Catalog, Search\",1,Men/Tops,\"sku=S,size=S|sku=L,size=L\"\nT,de,Hemd,,,,,\nU,de,Hut,1,Catalog,1,,\n\
        X,,Off,2,Catalog,1,,\nP,,Part,1,Not Visible Individually,1,,\n";
    let shopify = "URL handle,Title,Status,SKU,Inventory tracker,Inventory quantity,Continue selling when out of stock\n\
        a,A,Active,'1,shopify,0,DENY\nb,B,Active,,,0,DENY\nc,C,Active,,shopify,-2,CONTINUE\nd,D,Draft,2,,5,DENY\ne,E,Active,2,,5,DENY\n";
    let xml = "<feed><entry><g:id>a</g:id><g:product_type>Tea &amp; coffee, hot</g:product_type><g:item_group_id>g</g:item_group_id>\
        <g:shipping><g:availability>out of stock</g:availability></g:shipping></entry>\
        <entry><g:id>b</g:id><g:availability><![CDATA[out_of_stock]]></g:availability></entry></feed>";
    let cases: [(String, &[&str]); 11] = [
        (text_of("woo-in-stock.csv"), &["1 - Kitchen"]),
        (
            text_of("shopify-products.csv"),
            &["MUG-L mug Kitchen", "MUG-S mug Kitchen", "mug mug Kitchen"],
        ),
        (text_of("merchant.tsv"), &["a - Kitchen"]),
        (text_of("merchant.xml"), &["a - "]),
        (text_of("genres.csv"), &["1 - Comedy+Drama", "2 - Drama"]),
        (text_of("availability-words.csv"), &["a - ", "b - ", "c - ", "d - "]),
        (woo.into(), &["1 1 Sale+Wear > Hats, caps", "3 1 Sale+Wear > Hats, caps"]),
        (magento.into(), &["S T Men/Tops", "T T Men/Tops", "U - "]),
        (shopify.into(), &["2 e ", "b - ", "c - ", "e e "]),
        (xml.into(), &["a g Tea & coffee, hot"]),
        ("item_id,item_name,item_category\n1,Mug,Kitchen\n".into(), &["1 - Kitchen"]),
    ];
    for (text, expected) in cases {
        assert_eq!(served(&text), expected, "{text}");
    }
    assert!(
        feed(&text_of("total-row.csv"), None)
            .unwrap_err()
            .contains("line 4: this row looks like a total")
    );
    assert!(feed(&xml[..xml.len() - 7], None).unwrap_err().contains("cut off"));
}

#[test]
fn attributes_keep_their_types_and_every_field_can_be_mapped() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "id,Titel,Lager,price,zip,markets\n1,Tasse,0,9.50 EUR,01067,US|DE\n")
        .unwrap();
    let read = |mapping| {
        read_feed(file.path(), &serde_json::from_value(mapping).unwrap(), &Mapping::default())
    };
    let listing = read(json!({"title": ["Titel"], "available": ["Lager"]}))
        .unwrap()
        .listings
        .pop_first()
        .unwrap()
        .1;
    assert_eq!((listing.title.as_deref(), listing.available), (Some("Tasse"), false));
    let attributes = ["price", "zip", "markets"].map(|name| listing.attributes[name].clone());
    assert_eq!(attributes, [json!(9.5), json!("01067"), json!(["US", "DE"])]);
    assert!(
        read(json!({"available": ["Lagr"]}))
            .is_err_and(|error| error.to_string().contains("has no Lagr"))
    );
}

#[test]
fn a_message_changes_only_what_it_names_whatever_its_key() {
    let mapping = FeedMapping { item: vec!["sku".into()], ..FeedMapping::default() };
    let mut messages = ItemMessages::new(&mapping, None).unwrap();
    let row = json!({"sku": "A", "id": 17, "stock": 5, "expires_at": 0}).to_string();
    for key in [&b"{\"id\": 17}"[..], b"\xff\xfe"] {
        let Ok(ItemMessage::Update(update)) = messages.decode(Some(key), Some(row.as_bytes()))
        else {
            panic!("{key:?}")
        };
        let draft = Listing { available: false, active: false, ..Listing::bare(update.item) };
        let Listing { item, available, active, .. } = draft.with(update.edits);
        assert_eq!((item.as_str(), available, active, update.is_whole), ("A", true, false, false));
    }
    let tombstone = messages.decode(Some(b"{\"id\": 17}"), None);
    assert!(matches!(tombstone, Ok(ItemMessage::Tombstone(item)) if item.as_str() == "A"));
}
