//! Each model's scores on a log small enough to work out on paper.

use nextact_models::ModelSettings;
use nextact_schemas::{Reason, Timestamp};

use crate::support::{Log, NOW, assert_scores, steps};

/// Freq: a 3, b 3, c 3, d 1; ab 2, ac 2, bc 2, bd 1, cd 1; abc 1, bcd 1.
const BASKETS: [&str; 4] = ["a b", "a b c c", "a c view:d", "b c d"];

fn check(log: &[&str], name: &str, history: &str, expected: &[(&str, f64)]) {
    check_with(&ModelSettings::default(), log, name, history, expected);
}

fn check_with(
    settings: &ModelSettings,
    log: &[&str],
    name: &str,
    history: &str,
    expected: &[(&str, f64)],
) {
    let log = Log::of(log);
    assert_scores(&log.asker().list(Some(&log.fit(name, settings)), &steps(history)), expected);
}

#[test]
fn popular_counts_baskets_and_not_events() {
    check(&BASKETS, "popular", "b", &[("a", 3.0), ("c", 3.0), ("d", 1.0)]);
}

#[test]
fn recent_lists_the_users_own_items_newest_first() {
    check(&[], "recent", "view:a view:b c view:a", &[("a", 1.0), ("b", 1.0 / 3.0)]);
}

#[test]
fn trending_halves_an_events_weight_each_half_life() {
    let mut log = Log::of(&["view:a a b"]);
    for (step, days) in log.0[0].iter_mut().zip([2, 1, 0]) {
        step.time = Timestamp::from_seconds(NOW.seconds() as i64 - days * 86_400);
    }
    let model = log.fit("trending", &ModelSettings::default());
    assert_scores(&log.asker().list(Some(&model), &[]), &[("b", 1.0), ("a", 0.25 + 0.5)]);
}

#[test]
fn conditional_sums_the_chance_of_an_item_given_each_basket_item() {
    check(&BASKETS, "conditional", "a b", &[("c", 2.0 / 3.0 + 2.0 / 3.0), ("d", 1.0 / 3.0)]);
}

#[test]
fn cosine_sums_shared_baskets_over_the_root_of_both_frequencies() {
    check(&BASKETS, "cosine", "a b", &[("c", 4.0 / 3.0), ("d", 1.0 / 3_f64.sqrt())]);
}

#[test]
fn only_the_nearest_neighbours_count_and_ties_go_to_the_lower_id() {
    let mut settings = ModelSettings::default();
    settings.conditional.neighbours = 1;
    check_with(&settings, &BASKETS, "conditional", "b", &[("a", 2.0 / 3.0)]);
}

#[test]
fn gcp_adds_the_chance_given_each_pair() {
    check(&BASKETS, "gcp", "a b", &[("c", 4.0 / 3.0 + 1.0 / 2.0), ("d", 1.0 / 3.0)]);
}

#[test]
fn gcp_reads_only_the_latest_items_of_a_basket_over_the_limit_and_says_so() {
    let mut settings = ModelSettings::default();
    assert!(Log::of(&BASKETS).fit("gcp", &settings).caps().is_empty());
    settings.gcp.basket_limit = 1;
    check_with(&settings, &BASKETS, "gcp", "b a", &[("c", 2.0 / 3.0)]);
    let model = Log::of(&BASKETS).fit("gcp", &settings);
    assert_eq!(model.caps(), ["`gcp.basket_limit` = 1 cuts short 4 of the baskets"]);
}

#[test]
fn ibcf_scales_users_then_takes_cosines_then_scales_neighbours() {
    // Unit rows (1/√2, 1/√2) and (1, 0) give the cosine 1/√3. With itself, a's row has length 2/√3.
    check(&["a b", "a"], "ibcf", "a", &[("b", 0.5)]);
}

#[test]
fn wrmf_with_one_factor_reaches_the_minimum_of_its_loss() {
    // One user and one item: c (1 - xy)² + λ (x² + y²) is least at xy = 1 - λ / c, with c = 1 + 2α.
    let mut settings = ModelSettings::default();
    (settings.wrmf.factors, settings.wrmf.iterations) = (1, 200);
    (settings.wrmf.alpha, settings.wrmf.lambda) = (1.5, 1.0);
    let log = Log::of(&["a a"]);
    let mut asker = log.asker();
    asker.rules.roles = Default::default();
    let list = asker.list(Some(&log.fit("wrmf", &settings)), &steps("a a"));
    assert_scores(&list, &[("a", 1.0 - 1.0 / 4.0)]);
}

/// After one view, one session ends in the target, one in a negative action and two in neither.
const VIEWS: [&str; 2] = ["view:a a view:b hide:b", "view:a view:a view:b view:b"];

fn timeless() -> ModelSettings {
    let mut settings = ModelSettings::default();
    settings.sequence.quantiles.clear();
    settings
}

#[test]
fn abandoned_sessions_count_unless_only_decided_ones_are_asked_for() {
    let mut settings = timeless();
    check_with(&settings, &VIEWS, "seqset", "view:a", &[("a", 1.0 / 4.0)]);
    settings.sequence.decided_only = true;
    check_with(&settings, &VIEWS, "seqset", "view:a", &[("a", 1.0 / 2.0)]);
}

#[test]
fn a_score_moves_as_the_last_delay_grows() {
    // Every gap is a second, so that is short. A long last delay is unseen, which leaves the prior.
    let log = Log::of(&["view:a a", "view:b", "view:c", "view:d"]);
    let model = log.fit("bayes", &ModelSettings::default());
    let mut history = steps("view:a");
    assert_scores(&log.asker().list(Some(&model), &history), &[("a", 1.0 / 4.0)]);
    history[0].time = NOW;
    assert_scores(&log.asker().list(Some(&model), &history), &[("a", 1.0)]);
}

#[test]
fn a_hybrid_filters_the_sequence_models_probabilities() {
    // M has the rows (1, 1/3) and (1/3, 1/3): an unseen key gets 1 / K, and here K is 3.
    let log = ["a cart:b cart:b like:b", "view:a like:a view:b like:b"];
    let cosine = (0.3 + 0.5) / (1.4_f64 * 0.6).sqrt();
    let length = (1.0 + cosine * cosine).sqrt();
    let expected = [("a", 1.0 / 3.0 / length), ("b", cosine / 3.0 / length)];
    check_with(&timeless(), &log, "seqset+ibcf", "like:a", &expected);
}

#[test]
fn the_reason_is_the_basket_item_that_gave_the_most() {
    let log = Log::of(&["a x", "a", "a", "a", "b x", "b x", "c"]);
    for name in ["ibcf", "conditional", "cosine", "gcp", "wrmf"] {
        let mut settings = ModelSettings::default();
        (settings.wrmf.factors, settings.wrmf.lambda) = (3, 10.0);
        let list = log.asker().list(Some(&log.fit(name, &settings)), &steps("a b c"));
        assert_eq!(list[0].reason, Reason::SimilarTo { item: "b".into() }, "{name}");
    }
}
