//! Requests that a new user can paste, to see each placement.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use crate::backfill::Backfill;

const OF_SHOP: [&str; 7] = [
    "for-you?user=shopper-1",
    "next?item=tent",
    "similar?item=rain-jacket-m&user=shopper-1",
    "together?item=tent",
    "again?user=shopper-1",
    "best-sellers?category=garden&length=4&offset=4",
    "trending?filter=item.price%3C30",
];

/// With no log, they are for the simulated shop.
pub fn text(log: Option<&Backfill>, http: SocketAddr) -> String {
    let requests = log.and_then(of_log).unwrap_or_else(|| OF_SHOP.map(String::from));
    let lines = requests.map(|request| format!("  http://{http}/v1/lists/{request}\n"));
    format!(
        "A list for each spot on a site. They improve once a model is live:\n\n{}",
        lines.concat()
    )
}

/// For the log's last buyer and its most frequent item.
fn of_log(log: &Backfill) -> Option<[String; 7]> {
    let mut counts = BTreeMap::new();
    log.items.iter().for_each(|item| *counts.entry(item).or_insert(0) += 1);
    let (item, _) = counts.into_iter().max_by_key(|(_, count)| *count)?;
    let [user, item] = [log.user.as_ref()?.as_bytes(), item.as_bytes()]
        .map(|id| String::from_iter(form_urlencoded::byte_serialize(id)));
    Some([
        format!("for-you?user={user}"),
        format!("next?user={user}"),
        format!("similar?item={item}"),
        format!("together?item={item}"),
        format!("again?user={user}"),
        "best-sellers".into(),
        "trending".into(),
    ])
}
