//! An expression at work for one list: which items pass, and where to find them.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nextact_schemas::{ItemId, Listing, UserContext};
use roaring::{MultiOps, RoaringBitmap};

use crate::content::Term;
use crate::expression::{Evaluator, Expression};
use crate::fields::BUILT_IN;
use crate::index::Catalogue;
use crate::memo::Memo;
use crate::outline::Operand;
use crate::packed::PackedListing;

/// After this a list takes every item that it has not tested to fail.
const TIME_LIMIT: Duration = Duration::from_secs(3);
/// An expression is at fault if it cannot be run on any of so many items.
const TRIED: usize = 20;

pub struct Filter<'a> {
    expression: &'a Expression,
    catalogue: &'a Catalogue,
    evaluator: Evaluator<'a>,
    memo: Option<Arc<Memo>>,
    /// An item that passes is in one set of each group.
    required: Vec<Vec<&'a RoaringBitmap>>,
    deadline: Instant,
    is_overdue: Cell<bool>,
}

impl<'a> Filter<'a> {
    pub fn new(expression: &'a Expression, user: &UserContext, catalogue: &'a Catalogue) -> Self {
        let sets = |(field, values): &(String, Vec<Operand>)| {
            let mut sets = vec![catalogue.half_indexed()];
            for value in values {
                let text = match value {
                    Operand::Text(text) => text,
                    Operand::OfUser(name) => user.get(name)?,
                };
                let terms = Term::of_value(field, text)?;
                sets.extend(terms.into_iter().filter_map(|term| catalogue.postings(term)));
            }
            Some(sets)
        };
        let is_indexed = |(field, _): &&(String, _)| match field.as_str() {
            "categories" => !catalogue.has_attribute(field),
            field => !BUILT_IN.contains(&field) && field != "embedding",
        };
        let values = Vec::from_iter(expression.user_fields().map(|name| user.get(name)));
        let memo = || catalogue.memo(format!("{values:?}{}", expression.source()));
        Self {
            expression,
            catalogue,
            evaluator: expression.for_user(user),
            memo: expression.is_cel().then(memo),
            required: expression
                .outline()
                .required
                .iter()
                .filter(is_indexed)
                .filter_map(sets)
                .collect(),
            deadline: Instant::now() + TIME_LIMIT,
            is_overdue: Cell::new(false),
        }
    }

    #[inline]
    pub fn passes(&self, item: &ItemId, place: Option<u32>) -> bool {
        match place {
            Some(place) => self.passes_at(place),
            None => self.test(&Listing::bare(item.clone()).into()) == Some(true),
        }
    }

    #[inline]
    pub fn passes_at(&self, place: u32) -> bool {
        if let Some(known) = self.memo.as_ref().and_then(|memo| memo.get(place)) {
            return known;
        }
        let may_pass = self.required.iter().all(|sets| sets.iter().any(|it| it.contains(place)));
        let entry = self.catalogue.at(place).filter(|_| may_pass);
        let passes = entry.map_or(Some(false), |entry| self.test(&entry.listing));
        self.memo.iter().zip(passes).for_each(|(memo, passes)| memo.set(place, passes));
        passes == Some(true)
    }

    /// `None` once the time is up.
    fn test(&self, listing: &PackedListing) -> Option<bool> {
        if !self.is_overdue.get() && Instant::now() > self.deadline {
            self.is_overdue.set(true);
            self.expression.note_too_slow();
        }
        (!self.is_overdue.get()).then(|| self.evaluator.test(listing) == Ok(true))
    }

    /// Whether the index shows that no more than `count` items pass all `filters`.
    pub fn pass_at_most(filters: &[Self], count: usize) -> bool {
        let mut groups = filters.iter().flat_map(|filter| &filter.required);
        groups.any(|sets| sets.iter().map(|set| set.len()).sum::<u64>() <= count as u64)
    }

    /// The places of the items that pass all `filters`, those that were listed last first.
    pub fn passing(filters: &[Self], catalogue: &Catalogue) -> impl Iterator<Item = u32> {
        let groups = filters.iter().flat_map(|filter| &filter.required);
        let indexed = groups.map(|sets| sets.iter().copied().union()).reduce(|a, b| a & b);
        let memos = || filters.iter().filter_map(|filter| filter.memo.as_deref());
        let blocks = (0..catalogue.places() as u32).step_by(Memo::BLOCK as usize).rev();
        let blocks = blocks.take(if indexed.is_some() { 0 } else { usize::MAX });
        let all = blocks
            .filter(move |first| !memos().any(|memo| memo.all_fail(*first)))
            .flat_map(|first| (first..(first + Memo::BLOCK).min(catalogue.places() as u32)).rev());
        let places = indexed.into_iter().flat_map(|places| places.into_iter().rev()).chain(all);
        places.filter(|place| filters.iter().all(|filter| filter.passes_at(*place)))
    }
}

impl Catalogue {
    /// Fails where an expression would pass no item by mistake.
    pub fn check(&self, expression: &Expression) -> Result<(), String> {
        let fields = &expression.outline().of_item;
        let is_unknown =
            |name: &&String| !BUILT_IN.contains(&name.as_str()) && !self.has_attribute(name);
        if let Some(name) = fields.iter().find(is_unknown) {
            let known = Vec::from_iter(BUILT_IN.into_iter().chain(self.attributes()).take(50));
            return Err(format!(
                "no item has the attribute {name:?}; items have {}",
                known.join(", ")
            ));
        }
        if let Some(name) = expression.outline().singles.iter().find(|name| self.is_list(name)) {
            return Err(format!(
                "item.{name} is a list, so write 'VALUE' in item.{name}, or !('VALUE' in item.{name})"
            ));
        }
        // A user's value may be text or a number.
        let users = ["a", "1"].map(|value| {
            expression
                .for_user(&expression.user_fields().map(|it| (it.clone(), value.into())).collect())
        });
        let has_all = |it: &&PackedListing| fields.iter().all(|name| it.field(name).is_some());
        let listings = self.entries().map(|entry| &entry.listing);
        let mut fault = None;
        for listing in listings.take(50 * TRIED).filter(has_all).take(TRIED) {
            match users[0].test(listing).or_else(|_| users[1].test(listing)) {
                Ok(_) => return Ok(()),
                Err(cause) => fault = Some(format!("on the item {}, {cause}", listing.item())),
            }
        }
        let source = expression.source();
        fault.map_or(Ok(()), |fault| Err(format!("the expression {source:?} fails: {fault}")))
    }
}

#[cfg(test)]
mod tests {
    use nextact_schemas::Timestamp;
    use serde_json::json;

    use super::*;

    fn list(catalogue: &mut Catalogue, item: &str, attributes: serde_json::Value) {
        let listing = json!({"item": item, "categories": [item], "attributes": attributes});
        catalogue.list(serde_json::from_value::<Listing>(listing).unwrap(), Timestamp::MIN);
    }

    fn shop() -> Catalogue {
        let mut catalogue = Catalogue::default();
        let many = Vec::from_iter((0..40).map(|it| format!("M{it}")).chain(["DE".into()]));
        list(&mut catalogue, "a", json!({"price": 20, "markets": ["US", "DE"], "stores": [1, 2]}));
        list(
            &mut catalogue,
            "b",
            json!({"price": 49.5, "markets": "DE", "the brand": "Own", "sale": "TRUE"}),
        );
        list(&mut catalogue, "c", json!({"price": 80, "markets": "US", "stores": 7}));
        list(&mut catalogue, "d", json!({"markets": many}));
        catalogue
    }

    fn passing(catalogue: &Catalogue, source: &str) -> String {
        let user = [("market", "DE"), ("store", "7")].map(|(a, b)| (a.into(), b.into())).into();
        let expression = Expression::parse(source).unwrap();
        catalogue.check(&expression).unwrap();
        let filter = [Filter::new(&expression, &user, catalogue)];
        let found = Filter::passing(&filter, catalogue).map(|it| catalogue.id_at(it));
        let found: String = found.map(ItemId::as_str).collect();
        assert!(
            ["a", "b", "c", "d"]
                .iter()
                .all(|it| filter[0].passes(&(*it).into(), catalogue.place(&(*it).into()))
                    == found.contains(it))
        );
        found
    }

    #[test]
    fn numbers_lists_and_the_users_context_mean_what_they_say() {
        for (source, expected) in [
            ("item.price < 50", "ba"),
            ("item.price * 2.0 == 40", "a"),
            ("user.market in item.markets", "dba"),
            ("item.price < 50 && !('US' in item.markets)", "b"),
            ("user.store in item.stores", "c"),
            ("item['the brand'] == 'Own'", "b"),
            ("item['the brand'] == 'own'", ""),
            ("!has(item.price) || item.id in ['a', 'x']", "da"),
            ("item.markets.exists(it, it.startsWith('U'))", "ca"),
            ("'c' in item.categories", "c"),
            ("item.price == '20' || item.id == 'x'", "a"),
            ("'7' in item.stores", "c"),
            ("item.sale == true", "b"),
            (
                "item.markets.exists_one(it, it == 'US') && size(item.markets.filter(it, true)) > 1",
                "a",
            ),
            ("user.city in item.markets", ""),
        ] {
            assert_eq!(passing(&shop(), source), expected, "{source}");
        }
    }

    #[test]
    fn what_is_remembered_follows_the_catalogue() {
        let mut catalogue = shop();
        assert_eq!(passing(&catalogue, "item.price < 50"), "ba");
        list(&mut catalogue, "a", json!({"price": 60}));
        list(&mut catalogue, "c", json!({"price": 10}));
        assert_eq!(passing(&catalogue, "item.price < 50"), "cb");
        (0..5_000)
            .for_each(|it| list(&mut catalogue, &it.to_string(), json!({"price": 5_048 - it})));
        assert_eq!(passing(&catalogue, "item.price < 50"), "4999cb");
    }

    #[test]
    fn a_mistake_or_an_outsized_expression_is_an_error_that_says_why() {
        for (source, cause) in [
            ("item.prize < 50", "no item has the attribute \"prize\""),
            ("item.price <", "at column 13"),
            ("price < 50", "price is not a known name"),
            ("item.price < 'cheap'", "fails: on the item"),
            ("item.categories != 'a'", "is a list"),
            ("item.markets.contains('US')", "is a list"),
            ("item.price", "must be true or false"),
            ("item.id.frobnicate()", "frobnicate"),
            (&"true && ".repeat(300), "2000 bytes"),
            (&["1"; 900].join("+"), "not valid"),
            (&"(".repeat(1_900), "not valid"),
            (&format!("{}true", "!".repeat(1_900)).replace("!!", "!-"), "not valid"),
            (&format!("item.id{}", ".a".repeat(900)), "not valid"),
            (&format!("['a']{}.size() > 0", ".map(x, x)".repeat(5)), "3 loops"),
            ("['a'].map(x, x + x).size() > 0", "in a loop"),
        ] {
            let fault = Expression::parse(source).and_then(|it| shop().check(&it)).unwrap_err();
            assert!(fault.contains(cause), "{source}: {fault}");
        }
    }
}
