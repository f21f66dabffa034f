use nextact_evaluate::ReplayArgs;
use serde_json::json;

use crate::support::{Setup, figure, parse};

#[test]
fn models_are_ranked_with_intervals_and_their_gap_to_the_best() {
    let report = Setup::simulated().replay("popular recent popular", "");
    assert_eq!(report["ranking"], json!(["recent", "popular"]));
    assert_eq!(report["warnings"], json!([]));
    let bounds = |value: &serde_json::Value| value[0].as_f64().unwrap()..value[1].as_f64().unwrap();
    let [best, other] = ["recent", "popular"].map(|model| figure(&report, model, "mrr@10"));
    assert!(bounds(&report["models"]["recent"]["intervals"]["mrr@10"]).contains(&best));
    let behind = bounds(&report["models"]["popular"]["behind_best"]);
    assert!(behind.start > 0.0 && behind.contains(&(best - other)));
}

#[test]
fn too_few_cases_are_called_that_in_every_format() {
    let log = format!("{}ann:view:a ann:buy:b", "ann:view:a ".repeat(8));
    let report = Setup::written(&log).try_replay("recent", "").unwrap();
    for text in [report.to_string(), report.to_json().to_string(), report.to_html()] {
        assert!(text.contains("Too few cases to judge (cases: 1, users: 1)"), "{text}");
        assert!(text.contains("recent: no hit in the first 10"), "{text}");
        assert!(!text.contains("NaN"), "{text}");
    }
    assert_eq!(report.to_json()["models"]["recent"]["mrr_touched@10"], json!(null));
}

#[test]
fn each_page_has_its_protocols_charts_and_loads_nothing() {
    let setup = Setup::simulated();
    for (report, titles) in [
        (
            setup.try_evaluate("", ""),
            &["map_paper against k", "f1 against k", "delays, cut at"][..],
        ),
        (
            setup.try_evaluate("", "--protocol leave-one-out"),
            &["hit_rate against N", "arhr against"],
        ),
        (
            setup.try_replay("", ""),
            &["mrr@10 over time", "hit_rate against N", "delays, cut at", "Reliability of intent"],
        ),
    ] {
        let page = report.unwrap().to_html();
        assert_eq!(page.matches("<svg").count(), titles.len());
        assert!(titles.iter().all(|title| page.contains(title)), "{titles:?}");
        assert!(["src=", "href=", "url(", "<script"].iter().all(|load| !page.contains(load)));
    }
}

#[test]
fn a_logs_name_stays_text_in_the_page() {
    let setup = Setup { name: "<b>&.csv", ..Setup::simulated() };
    let page = setup.try_replay("recent", "").unwrap().to_html();
    assert!(page.contains("&lt;b&gt;&amp;.csv") && !page.contains("<b>"));
}

#[test]
fn the_page_is_written_where_asked_or_the_error_names_the_place() {
    let folder = tempfile::tempdir().unwrap();
    let report = Setup::simulated().try_replay("recent", "").unwrap();
    let deliver = |name: &str| {
        let flags = format!("--report {}", folder.path().join(name).display());
        report.deliver(&parse::<ReplayArgs>(&flags).output)
    };
    deliver("page.html").unwrap();
    assert_eq!(std::fs::read_to_string(folder.path().join("page.html")).unwrap(), report.to_html());
    assert!(deliver("missing/page.html").unwrap_err().to_string().contains("missing/page.html"));
}
