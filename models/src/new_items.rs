//! Slots for catalogue items that have no events yet, which no model could ever propose.

use nextact_schemas::{ItemId, Reason, Role};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Request;
use crate::query::Query;
use crate::shortlist::Shortlist;

/// The user's categories are the first few among their latest steps.
const LATEST_STEPS: usize = 50;
const CATEGORIES: usize = 4;
/// How many of a category's newest items are looked at, and how many of them share its users.
const NEWEST: usize = 256;
const POOL: usize = 32;

/// Gives the list's last slots to new items, if there are any.
pub(crate) fn place(query: &Query, list: &mut Shortlist) {
    let Request { history, catalogue, rules, now, .. } = *query.request;
    let Some(last) = history.steps.last() else { return };
    // Users get different items, and one user the same until they act again.
    let seed = xxh3_64_with_seed(last.item.as_bytes(), last.time.micros() as u64);
    let mut random = fastrand::Rng::with_seed(seed);
    // Half a slot is one slot for half the users.
    let slots = (rules.new_item_share * rules.length as f64 + random.f64()) as usize;
    if slots == 0 {
        return;
    }
    let mut categories = categories(query.request);
    random.shuffle(&mut categories);
    let offers = categories.into_iter().flat_map(|category| {
        let newest = catalogue.newest_in(category, now).take(NEWEST);
        let mut pool: Vec<&ItemId> = newest.filter(|it| query.is_unseen(it)).take(POOL).collect();
        random.shuffle(&mut pool);
        pool.into_iter().map(|item| (item, Reason::NewInCategory { category: category.clone() }))
    });
    list.end_with(offers, slots);
}

fn categories<'a>(request: &Request<'a>) -> Vec<&'a String> {
    let latest = request.history.steps.iter().rev().take(LATEST_STEPS);
    let liked = latest.filter(|step| request.rules.roles.of(&step.action) != Role::Negative);
    let mut categories = Vec::new();
    for category in liked.flat_map(|step| request.catalogue.categories(&step.item)) {
        if categories.len() == CATEGORIES {
            break;
        }
        if !categories.contains(&category) {
            categories.push(category);
        }
    }
    categories
}
