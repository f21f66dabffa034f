use nextact_models::PlacementSettings;
use nextact_schemas::{Event, History, Listing, Timestamp};

use crate::support::{Case, HOUR, Setup, event, figure, refusal};

/// 32 events before the cut, then 8 from it on.
fn small_shop() -> Setup {
    let early = "ann:view:a ann:view:b ann:buy:old ann:hide:no bob:view:no bob:view:x ";
    let late =
        "ann:buy:at-cut ann:buy:a ann:buy:old cy:view:b cy:buy:b bob:view:c bob:buy:c ann:buy:a";
    Setup::written(&format!("{early}{}{late}", "dee:view:x ".repeat(26)))
}

#[test]
fn a_case_is_a_first_target_action_of_a_known_user_a_lead_after_the_cut() {
    let case = |user: &str, item: &str, hour, list: &[&str]| Case {
        model: "recent".into(),
        user: user.into(),
        item: item.into(),
        asked: hour * HOUR,
        list: list.iter().map(|item| item.to_string()).collect(),
    };
    let expected = [case("ann", "a", 32, &["b", "a"]), case("bob", "c", 37, &["x", "no"])];
    assert_eq!(small_shop().cases("recent", "--no-fill"), expected);
}

#[test]
fn figures_are_given_for_touched_and_untouched_items() {
    let report = small_shop().replay("recent", "--no-fill");
    let names = ["mrr@10", "hit_rate@10", "mrr_touched@10", "mrr_untouched@10", "coverage"];
    assert_eq!(names.map(|name| figure(&report, "recent", name)), [0.25, 0.5, 0.5, 0.0, 4.0 / 7.0]);
}

#[test]
fn lists_are_filled_from_trends_unless_told_otherwise() {
    assert_eq!(small_shop().cases("recent", "")[0].list, ["b", "a", "x"]);
}

#[test]
fn changing_events_at_or_after_a_cases_time_leaves_its_list_unchanged() {
    let setup = Setup::simulated();
    let before = setup.cases("all", "");
    for share in [0, 1, 2] {
        let watched = &before[before.len() * share / 3];
        let asked = Timestamp::from_seconds(watched.asked);
        let mut changed = setup.clone();
        let later = changed.events.iter_mut().filter(|event| event.time >= asked);
        // Times stay, since they set the cut and the refits. So does the case's own purchase.
        for (event, turn) in later.zip(0..) {
            if (event.user.as_str(), event.item.as_str()) != (&watched.user, &watched.item) {
                event.item = format!("{}-{}", turn % 4, turn % 3).as_str().into();
                event.action = ["buy", "hide", "share"][turn % 3].into();
                event.user = [&watched.user, "1", "2", "newcomer"][turn % 4].into();
            }
        }

        let after = changed.cases("all", "");
        let of_watched = |case: &&Case| {
            (&case.user, &case.item, case.asked) == (&watched.user, &watched.item, watched.asked)
        };
        let lists: Vec<_> = before.iter().filter(of_watched).collect();
        assert_eq!(lists.len(), nextact_models::ModelName::all().count());
        assert_eq!(after.iter().filter(of_watched).collect::<Vec<_>>(), lists);
        assert_ne!(after, before);
    }
}

#[test]
fn next_sees_neither_later_events_nor_later_listings() {
    let mut setup = Setup::simulated();
    // Minutes in place of hours, so that events fall within visits.
    setup
        .events
        .iter_mut()
        .for_each(|it| it.time = Timestamp::from_seconds(it.time.seconds() as i64 / 60));
    let listing = |item: &str, published_at| Listing {
        title: Some(format!("shelf {} size {}", &item[..1], item.len())),
        categories: vec![item[..1].into()],
        published_at,
        ..Listing::bare(item.into())
    };
    for event in &setup.events {
        setup.catalogue.list(listing(event.item.as_str(), None), Timestamp::default());
    }
    let lists_until = |setup: &Setup, end: i64| {
        let mut cases = setup.cases("blend", "--placement next --refits 2");
        cases.retain(|case| case.asked < end - 1_800);
        cases
    };
    let (mut changed, end) = (setup.clone(), 23_500);
    for turn in 0..300 {
        let date = (turn % 2 == 0).then(|| Timestamp::from_seconds(end + turn));
        changed
            .catalogue
            .list(listing(&format!("{}-later{turn}", turn % 4), date), Timestamp::default());
    }
    for (event, turn) in
        changed.events.iter_mut().filter(|it| it.time.seconds() > end as f64).zip(0..)
    {
        event.item = format!("{}-later{}", turn % 4, turn % 300).as_str().into();
    }
    let expected = lists_until(&setup, end);
    assert!(expected.len() > 100 && lists_until(&changed, end) == expected);
}

#[test]
fn a_refit_learns_from_the_test_period_so_far() {
    let setup = Setup::simulated();
    let (once, often) = (setup.cases("popular", "--refits 1"), setup.cases("popular", ""));
    assert_eq!(once[0], often[0]);
    assert_ne!(once.last(), often.last());
}

#[test]
fn an_event_sent_twice_counts_once_at_its_earliest_time() {
    let mut setup = Setup::simulated();
    for (event, id) in setup.events.iter_mut().zip(0..) {
        event.id = Some(id.to_string().as_str().into());
    }
    let late = |event: &Event| Event { time: Timestamp::from_seconds(999 * HOUR), ..event.clone() };
    let mut resent = setup.clone();
    resent.events.splice(0..0, setup.events.iter().step_by(3).map(late));
    assert_eq!(resent.cases("recent trending", ""), setup.cases("recent trending", ""));
}

#[test]
fn an_outsized_day_shapes_no_trend_or_model_and_its_user_keeps_their_oldest_bars() {
    let mut events = vec![event("ann", "a", "buy", 0), event("ann", "b", "buy", 0)];
    events.push(event("bot", "a", "buy", -30 * HOUR));
    events.extend((0..History::LIMIT).map(|_| event("bot", "spam", "buy", 1)));
    events.extend((0..3_000).map(|user| event(&user.to_string(), "b", "view", HOUR)));
    events.extend(["ann", "bot"].map(|user| event(user, "new", "buy", 9 * HOUR)));
    let setup = Setup::new(events);
    let lists: Vec<_> = setup.cases("popular", "").into_iter().map(|case| case.list).collect();
    assert_eq!(lists, [vec!["b"], vec![]]);
    assert!(setup.replay("popular", "")["notes"].to_string().contains("over 1000 events"));
}

#[test]
fn a_placement_is_judged_by_its_own_cases_and_rules() {
    let mut setup = small_shop();
    let (from, touched) = (Some("for-you".into()), Some(nextact_models::Touched::Exclude));
    setup
        .placements
        .insert("new".into(), PlacementSettings { from, touched, ..Default::default() });
    let cases = setup.cases("recent", "--placement new");
    assert_eq!((cases.len(), &*cases[0].item), (1, "c"));
    assert!(!cases[0].list.is_empty() && !cases[0].list.contains(&"x".into()));
    assert!(refusal(setup.try_replay("", "--placement old")).contains("there is no placement"));
}

#[test]
fn models_are_fitted_on_the_window_that_a_trainer_would_read() {
    let mut setup = small_shop();
    assert_eq!(setup.cases("popular", "--no-fill --refits 1")[1].list, ["old"]);
    setup.train_events = 20;
    assert_eq!(setup.cases("popular", "--no-fill --refits 1")[1].list, [""; 0]);
}

#[test]
fn validation_never_reads_the_test_period() {
    let setup = Setup::simulated();
    let cut = setup.events[setup.events.len() * 4 / 5].time;
    let mut training = setup.clone();
    training.events.retain(|event| event.time < cut);
    assert_eq!(setup.cases("ibcf", "--validation"), training.cases("ibcf", ""));
}

#[test]
fn a_log_without_cases_says_what_a_case_needs() {
    let message = refusal(Setup::written("ann:view:a ann:buy:a").try_replay("", ""));
    assert!(message.starts_with("too few cases to judge") && message.contains("--lead"));
    assert!(refusal(Setup::written("").try_replay("", "")).contains("no events"));
    let message = refusal(Setup::written("ann:view:a ann:order:a").try_replay("", ""));
    assert!(message.ends_with(r#"one of those that do: "order" (1), "view" (1)"#), "{message}");
}

#[test]
fn intent_is_judged_against_the_base_rate_if_its_horizon_fits() {
    let mut setup = Setup::simulated();
    let report = setup.replay("blend recent", "--refits 1");
    let [mean, rate, skill] = ["mean", "base_rate", "skill"]
        .map(|name| figure(&report, "blend", &format!("intent_{name}")));
    assert!((mean - rate).abs() < 0.02 && skill > 0.15, "{mean} {rate} {skill}");
    assert!(report["models"]["recent"]["intent_skill"].is_null());

    setup.settings.blend.horizon *= 100;
    let notes = setup.replay("blend", "--refits 1")["notes"].to_string();
    assert!(notes.contains("`blend.horizon`, 25 days."), "{notes}");
}

#[test]
fn a_login_counts_from_its_time_on_and_every_target_is_a_case_or_has_a_reason() {
    let past = "old:view:p ".repeat(40);
    let mut setup = Setup::written(&format!(
        "{past} pad:view:bib pad:view:cot old:buy:p old:buy:p ann:buy:cot ann:buy:bib new:buy:p"
    ));
    let mut login_at = |hour: i64| {
        let time = nextact_schemas::Timestamp::from_seconds(hour * HOUR);
        setup.links = vec![nextact_schemas::Record::link("ann".into(), "pad".into(), time, None)];
        let cases =
            setup.cases("recent", "--no-fill").into_iter().filter(|case| case.user == "ann");
        let report = setup.replay("recent", "");
        let counts = ["cases", "targets_of_new_users", "targets_ruled_out"]
            .map(|it| report[it].as_u64().unwrap());
        (Vec::from_iter(cases.map(|case| case.list.join(" "))), counts)
    };
    assert_eq!(login_at(42), (vec!["cot bib".to_owned(); 2], [3, 1, 1]));
    assert_eq!(login_at(43), (vec!["cot bib".to_owned()], [2, 2, 1]));
}
