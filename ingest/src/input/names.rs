//! The names that need no mapping, and the presets. Letter case, `_`, `-` and spaces do not count.

use super::{Field, Preset};

/// Tiers of paths, best first, each a list of names with spaces between. Two names of one tier in
/// one file are ambiguous.
pub fn paths(preset: Option<Preset>, field: Field) -> &'static [&'static str] {
    use Field::*;
    match (preset, field) {
        (None, User) => &[
            "user",
            "user_id user.id uid",
            "customer_id customer.id customer person_id member_id household_id shopper_id",
            "visitor_id visitor anonymous_id user_pseudo_id",
        ],
        (None, Item) => &[
            "item",
            "item_id item.id",
            "product_id product.id product content_id article_id movie_id job_id listing_id",
            "sku sku_id stock_code",
            "items item_ids product_ids products items.item_id items.product_id products.product_id",
            "items.id products.id",
            "items.sku products.sku",
        ],
        (None, Action) => &[
            "action",
            "event_type action_type interaction_type behavior_type behaviour_type",
            "event_name action_name",
            "event interaction behavior behaviour",
            "type",
        ],
        (None, Time) => &[
            "time",
            "event_time event_timestamp occurred_at transaction_timestamp",
            "timestamp time_stamp ts",
            "created_at date_time invoice_date order_date",
            "date event_date",
        ],
        (None, Id) => &["event_id message_id", "id"],

        // The tracking calls come first, then the columns of Segment's warehouse tables.
        (Some(Preset::Segment), User) => &["userId", "anonymousId"],
        (Some(Preset::Segment), Item) => &[
            "properties.product_id",
            "properties.products.product_id",
            "properties.sku",
            "properties.products.sku",
            "product_id",
            "products.product_id",
        ],
        (Some(Preset::Segment), Action) => &["event", "type"],
        (Some(Preset::Segment), Time) => &["timestamp", "receivedAt", "originalTimestamp"],
        (Some(Preset::Segment), Id) => &["messageId", "id"],

        (Some(Preset::Ga4), User) => &["user_id", "user_pseudo_id"],
        (Some(Preset::Ga4), Item) => &["items.item_id", "item_id"],
        (Some(Preset::Ga4), Action) => &["event_name"],
        (Some(Preset::Ga4), Time) => &["event_timestamp"],
        (Some(Preset::Ga4), Id) => &[],
    }
}

/// New names for a preset's actions. `None` ignores one: impressions are not the user's doing.
pub fn actions(preset: Preset) -> &'static [(&'static str, Option<&'static str>)] {
    match preset {
        Preset::Segment => &[
            ("Product Clicked", Some("click")),
            ("Product Viewed", Some("view")),
            ("Product Added", Some("cart")),
            ("Wishlist Product Added to Cart", Some("cart")),
            ("Product Removed", Some("uncart")),
            ("Product Added to Wishlist", Some("wishlist")),
            ("Checkout Started", Some("checkout")),
            ("Order Completed", Some("buy")),
            ("Order Refunded", Some("refund")),
            ("Product List Viewed", None),
            ("Product List Filtered", None),
        ],
        Preset::Ga4 => &[
            ("select_item", Some("click")),
            ("view_item", Some("view")),
            ("add_to_cart", Some("cart")),
            ("remove_from_cart", Some("uncart")),
            ("add_to_wishlist", Some("wishlist")),
            ("begin_checkout", Some("checkout")),
            ("purchase", Some("buy")),
            ("view_item_list", None),
            ("view_promotion", None),
        ],
    }
}

/// What a source writes where it has no value.
pub fn blank(preset: Option<Preset>) -> &'static str {
    if preset == Some(Preset::Ga4) { "(not set)" } else { "" }
}
