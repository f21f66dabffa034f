//! The fast paths against the formulas as printed, on seeded random baskets.

use std::collections::BTreeMap;

use nextact_models::ModelSettings;
use proptest::collection::vec;
use proptest::test_runner::{Config, RngSeed};
use proptest::{prop_assert, proptest};

use crate::support::{Log, steps};

/// A basket is a set of these items, as bits.
const ITEMS: u32 = 9;

fn members(basket: u32) -> impl Iterator<Item = u32> {
    (0..ITEMS).filter(move |item| basket >> item & 1 == 1)
}

fn frequency(baskets: &[u32], set: u32) -> f64 {
    baskets.iter().filter(|basket| *basket & set == set).count() as f64
}

/// Whether the model gives each item outside `own` the score that `plain` does.
fn agrees(
    (name, settings): (&str, &ModelSettings),
    (baskets, own): (&[u32], u32),
    plain: impl Fn(u32) -> f64,
) -> bool {
    let history = |basket| steps(&members(basket).map(|it| format!("{it} ")).collect::<String>());
    let log = Log(baskets.iter().map(|basket| history(*basket)).collect());
    let list = log.asker().list(Some(&log.fit(name, settings)), &history(own));
    let scores: BTreeMap<u32, f64> =
        list.iter().map(|it| (it.item.as_str().parse().unwrap(), it.score.into())).collect();
    members(!own).all(|item| (scores.get(&item).unwrap_or(&0.0) - plain(item)).abs() < 1e-4)
}

proptest! {
    #![proptest_config(Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn gcp_equals_the_sum_over_enumerated_subsets(
        baskets in vec(0..1_u32 << ITEMS, 0..20),
        own in 0..1_u32 << ITEMS,
        depth in 1..=3_u32,
    ) {
        let mut settings = ModelSettings::default();
        settings.gcp.depth = depth as usize;
        let plain = |item: u32| {
            let subsets = (1..=own).filter(|set| set & own == *set && set.count_ones() <= depth);
            let given = |set| frequency(&baskets, set | 1 << item) / frequency(&baskets, set).max(1.0);
            subsets.map(given).sum()
        };
        prop_assert!(agrees(("gcp", &settings), (&baskets, own), plain));
    }

    #[test]
    fn cosine_equals_the_dense_product(
        baskets in vec(0..1_u32 << ITEMS, 0..20),
        own in 0..1_u32 << ITEMS,
    ) {
        let cosine = |a: u32, b: u32| {
            let lengths = (frequency(&baskets, 1 << a) * frequency(&baskets, 1 << b)).sqrt();
            frequency(&baskets, 1 << a | 1 << b) / lengths.max(1.0)
        };
        let plain = |item| members(own).map(|source| cosine(source, item)).sum();
        prop_assert!(agrees(("cosine", &ModelSettings::default()), (&baskets, own), plain));
    }

    #[test]
    fn ibcf_equals_the_dense_product(
        baskets in vec(0..1_u32 << ITEMS, 0..20),
        own in 0..1_u32 << ITEMS,
    ) {
        let dot = |a: u32, b: u32| -> f64 {
            let both = baskets.iter().filter(|basket| *basket >> a & *basket >> b & 1 == 1);
            both.map(|basket| 1.0 / f64::from(basket.count_ones())).sum()
        };
        let cosine = |a, b| dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(1e-9);
        let length = |a| (0..ITEMS).map(|b| cosine(a, b).powi(2)).sum::<f64>().sqrt().max(1.0);
        let plain = |item| members(own).map(|source| cosine(source, item) / length(source)).sum();
        prop_assert!(agrees(("ibcf", &ModelSettings::default()), (&baskets, own), plain));
    }
}
