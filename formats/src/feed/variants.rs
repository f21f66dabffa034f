//! Makes listings of a feed's rows, which may be products, their variants, or both at once.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use foldhash::HashMap;
use nextact_schemas::{ItemId, Listing};

use super::decoder::Row;
use crate::{Field, Rejection};

#[derive(Default)]
pub struct Products {
    drafts: BTreeMap<ItemId, Draft>,
    aliases: HashMap<ItemId, ItemId>,
    /// The products of variants whose own rows do not name them.
    groups: HashMap<ItemId, ItemId>,
}

#[derive(PartialEq)]
struct Draft {
    listing: Listing,
    is_in_stock: Option<bool>,
    is_visible: bool,
}

impl Products {
    /// `has_variant_rows` says that a product's id is repeated in a row for each variant.
    pub fn add(&mut self, row: Row, has_variant_rows: bool) -> Result<(), Rejection> {
        let item = row.item.clone().ok_or(Rejection::Missing(Field::Item))?;
        let listing =
            Listing { active: row.is_offered != Some(false), ..Listing::bare(item.clone()) };
        let listing = listing.with(row.edits);
        let draft = Draft {
            listing,
            is_in_stock: row.is_in_stock,
            is_visible: row.is_visible != Some(false),
        };
        self.aliases.extend(row.alias.map(|alias| (alias, item.clone())));
        self.groups.extend(row.variants.into_iter().map(|variant| (variant, item.clone())));
        if has_variant_rows {
            self.add_variant_row(draft, row.variant);
            return Ok(());
        }
        match self.drafts.entry(item) {
            Entry::Vacant(place) => drop(place.insert(draft)),
            Entry::Occupied(earlier) if *earlier.get() == draft => {}
            Entry::Occupied(earlier) => {
                let item = earlier.key().as_str();
                return Err(Rejection::Malformed(format!(
                    "the item {item:?} is in two rows that disagree; remove one, or check catalogue_item"
                )));
            }
        }
        Ok(())
    }

    /// Gives the row back if its item is there already.
    pub fn add_if_new(&mut self, row: Row) -> Option<Row> {
        if row.item.as_ref().is_none_or(|item| self.drafts.contains_key(item)) {
            return Some(row);
        }
        self.add(row, false).expect("it has an item, and a new one");
        None
    }

    /// The first row describes the product. A row that only adds an image has no stock and no variant.
    fn add_variant_row(&mut self, draft: Draft, variant: Option<ItemId>) {
        let (item, stock) = (draft.listing.item.clone(), draft.is_in_stock);
        if let Some(variant) = variant.filter(|variant| *variant != item) {
            let listing = Listing {
                item: variant.clone(),
                group: Some(item.clone()),
                ..draft.listing.clone()
            };
            // A copied product keeps its SKUs, and the one that is on sale counts.
            let is_offered = self.drafts.get(&item).unwrap_or(&draft).listing.active;
            if (is_offered && stock != Some(false)) || !self.drafts.contains_key(&variant) {
                self.drafts.insert(variant, Draft { listing, ..draft });
            }
        }
        let product = self.drafts.entry(item).or_insert(draft);
        product.is_in_stock = product.is_in_stock.max(stock);
    }

    pub fn into_listings(mut self, has_variant_rows: bool) -> BTreeMap<ItemId, Listing> {
        let items: Vec<_> = self.drafts.keys().cloned().collect();
        let mut stock_of_variants: HashMap<ItemId, bool> = HashMap::default();
        for item in &items {
            let named = self.drafts[item].listing.group.as_ref().or(self.groups.get(item));
            let Some(named) = named else { continue };
            let group = self.aliases.get(named).filter(|_| !self.drafts.contains_key(named));
            let group = group.unwrap_or(named).clone();
            let product =
                self.drafts.get(&group).filter(|_| group != *item).map(|it| it.listing.clone());
            let Draft { listing, is_in_stock, is_visible } =
                self.drafts.get_mut(item).expect("it is a key");
            (listing.group, *is_visible) = (Some(group.clone()), true);
            let Some(product) = product else { continue };
            *stock_of_variants.entry(group).or_default() |=
                listing.active && *is_in_stock != Some(false);
            listing.active &= product.active;
            listing.title = listing.title.take().or(product.title);
            if listing.categories.is_empty() {
                listing.categories = product.categories;
            }
            for (name, value) in product.attributes {
                listing.attributes.entry(name).or_insert(value);
            }
        }
        let hidden: Vec<_> =
            self.drafts.iter().filter(|it| !it.1.is_visible).map(|it| it.0.clone()).collect();
        let finish = |(item, Draft { mut listing, is_in_stock, .. }): (ItemId, Draft)| {
            // Variants without an id are no items, but their stock is in the product's.
            let of_variants = stock_of_variants.get(&item).copied();
            let has_stock = match has_variant_rows {
                true => is_in_stock.or(of_variants) != Some(false),
                false => is_in_stock != Some(false) && of_variants != Some(false),
            };
            listing.group = listing.group.or(of_variants.map(|_| item.clone()));
            let is_hidden = hidden.binary_search(listing.group.as_ref().unwrap_or(&item)).is_ok();
            (listing.available, listing.active) = (has_stock, listing.active && !is_hidden);
            (item, listing)
        };
        self.drafts.into_iter().map(finish).collect()
    }
}
