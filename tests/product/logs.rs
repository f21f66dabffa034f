//! The commands that read a log: `check`, `replay` and `evaluate`.

use std::process::Command;

use nextact_schemas::Event;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::*;
use crate::real_logs::{log, more_log};
use crate::serving::feed;

pub fn csv_of(events: &[Event]) -> String {
    let rows = events.iter().map(|event| {
        format!("{},{},{},{}\n", event.user, event.item, event.action, event.time.seconds())
    });
    format!("user,item,action,time\n{}", rows.collect::<String>())
}

struct Folder(TempDir);

impl Folder {
    fn with(name: &str, text: &str) -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join(name), text).unwrap();
        Self(folder)
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = nextact();
        command.args(line.split(' ')).current_dir(&self.0);
        command
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&output_of(self.command(line).arg("--json"))).unwrap()
    }
}

#[test]
fn check_shows_what_was_understood_even_from_standard_input() {
    let folder = Folder::with(
        "log",
        "Timestamp;VisitorID;Event;ItemID\n1700000000000;1;view;a\n1700000060000;1;buy;a\n1700000070000;2;login;\n",
    );
    let mut command = folder.command("check - --json");
    let found: Value = serde_json::from_str(&output_of(
        command.stdin(std::fs::File::open(folder.0.path().join("log")).unwrap()),
    ))
    .unwrap();
    assert_eq!(
        found["mapping"],
        json!({"user": ["VisitorID"], "item": ["ItemID"], "action": ["Event"], "time": ["Timestamp"]})
    );
    assert_eq!(
        [&found["first_time"], &found["last_time"]],
        ["2023-11-14T22:13:20Z", "2023-11-14T22:14:20Z"]
    );
    assert_eq!(
        [&found["events"], &found["skipped"]["no_item"], &found["predictable_targets"]],
        [2, 1, 1]
    );
    assert_eq!(
        found["actions"][0],
        json!({"action": "buy", "role": "target", "events": 1, "items": 1, "items_shared_with_other_actions": 1})
    );
    assert!(output_of(&mut folder.command("check log")).contains("To learn  too little"));
}

#[test]
fn check_says_how_much_of_a_log_its_catalogue_lists() {
    let folder = Folder::with("log", "user,item,time\nu,a,1700000000\nu,b,1700000001\n");
    std::fs::write(folder.path("feed"), "id,title\na,Apple\n").unwrap();
    let found = folder.json("check log --catalogue feed");
    assert_eq!([&found["events"], &found["catalogue"]["items"]], [2, 1]);
    assert_eq!(found["catalogue_coverage"], 0.5);
    let text = output_of(&mut folder.command("check log --catalogue feed"));
    assert!(text.contains("the items of 50.0% of the events") && text.contains("as a catalogue"));
}

#[test]
fn a_slip_in_a_columns_name_is_quoted() {
    let folder = Folder::with("log", "user,item,time\nu,a,1700000000\n");
    for field in ["user", "item", "time"] {
        let message = failure_of(&mut folder.command(&format!("check log --{field}-field slip")));
        let expected =
            format!(r#"log has no "slip", which is given as its {field}; it has ["user","#);
        assert!(message.contains(&expected) && !message.contains("catalogue"), "{message}");
    }
    let both = failure_of(&mut folder.command("check log --user-field who --item-field what"));
    assert!(both.contains(r#"has no "who""#), "{both}");
    std::fs::write(folder.path("feed"), "id,title,price\na,Apple,1\n").unwrap();
    assert_eq!(folder.json("check feed --item-field what")["served"], 1);
}

#[test]
fn check_notices_when_purchases_name_variants_and_views_name_products() {
    let events = simulated(1, 2_000, 30, 90);
    let clean = output_of(&mut Folder::with("log", &csv_of(&events)).command("check log"));
    assert!(clean.contains("no disagreement") && clean.contains("To learn  enough"), "{clean}");
    let variants = csv_of(&events).replace(",buy", "-red,buy").replace(",cart", "-red,cart");
    let found = output_of(&mut Folder::with("log", &variants).command("check log"));
    assert!(found.contains("items of \"buy\" occur with \"view\""), "{found}");
}

#[test]
fn bad_rows_stop_every_command_until_they_are_allowed() {
    let folder = Folder::with("log", &(csv_of(&simulated(1, 2_000, 30, 90)) + "u1,i1,view,soon\n"));
    for command in
        ["send log --brokers 127.0.0.1:1", "replay log", "evaluate log", "local log --once"]
    {
        let message = failure_of(&mut folder.command(command));
        assert!(
            message.contains("log, line 2002: the time \"soon\"")
                && message.contains("--skip-bad-rows"),
            "{message}"
        );
    }
    assert_eq!(folder.json("check log --skip-bad-rows")["rejected"][0]["line"], 2_002);
}

#[test]
fn todays_catalogue_does_not_show_replay_an_item_before_its_time() {
    let mut events = simulated(1, 30_000, 300, 90);
    events.push(event("u0", "future", "buy", 30_000));
    let folder = Folder::with("log", &csv_of(&events));
    let undated = (feed(90) + "future,Future,c0,red\nunseen,Unseen,c0,red\n").replace('\n', ",\n");
    let feed = undated.replacen(",\n", ",published_at\n", 1) + "dated,Dated,c0,red,2020-01-01\n";
    std::fs::write(folder.0.path().join("feed"), feed).unwrap();
    let listed = |flags: &str| {
        let report = folder
            .json(&format!("replay log --model trending --catalogue feed --cases cases{flags}"));
        assert!(report["models"]["trending"]["coverage"].as_f64().unwrap() <= 1.0);
        let cases = std::fs::read_to_string(folder.0.path().join("cases")).unwrap();
        let lists: Vec<_> = cases
            .lines()
            .map(|case| serde_json::from_str::<Value>(case).unwrap()["list"].to_string())
            .collect();
        ["future", "unseen", "dated"].map(|item| lists.iter().any(|list| list.contains(item)))
    };
    assert_eq!([listed(""), listed(" --no-fill")], [[false, false, true], [false; 3]]);
}

#[test]
fn an_output_never_overwrites_the_log() {
    let folder = Folder::with("log", &csv_of(&simulated(1, 2_000, 30, 90)));
    for command in
        ["replay log --cases ./log", "evaluate log --report log", "local log --once --lists log"]
    {
        assert!(failure_of(&mut folder.command(command)).contains("choose another output file"));
    }
}

#[test]
fn a_column_of_ids_taken_for_actions_is_refused() {
    let events: Vec<_> = (0..2_000)
        .map(|number| event("u", "i", &format!("a{number}"), 0))
        .chain([event("u", "i", "buy", 0)])
        .collect();
    let folder = Folder::with("log", &csv_of(&events));
    assert!(
        failure_of(&mut folder.command("check log")).contains("more than 1000 distinct actions")
    );
    assert_eq!(folder.json("check log --only buy")["events"], 1);
}

#[test]
fn each_papers_experiment_runs_on_the_layout_that_its_data_was_published_in() {
    let events = simulated(1, 6_000, 60, 150);
    let number = |id: &str| id[1..].to_owned();
    let row = |event: &Event, third: usize| {
        format!(
            "{}\t{}\t{third}\t{}\n",
            number(event.user.as_str()),
            number(event.item.as_str()),
            event.time.seconds()
        )
    };

    let ratings: String =
        events.iter().enumerate().map(|(place, event)| row(event, 1 + place % 5)).collect();
    let found = Folder::with("u.data", &ratings).json(
        "evaluate u.data --columns user,item,-,time --protocol leave-one-out --model gcp,popular",
    );
    assert!(
        found["models"]["gcp"]["hit_rate@10"].as_f64().unwrap()
            > found["models"]["popular"]["hit_rate@10"].as_f64().unwrap(),
        "{found}"
    );

    let interactions: String = events
        .iter()
        .enumerate()
        .map(|(place, event)| row(event, [1, 1, 1, 2, 3, 3, 1, 4][place % 8]))
        .collect();
    let folder = Folder::with(
        "interactions.csv",
        &format!("user_id\titem_id\tinteraction_type\tcreated_at\n{interactions}"),
    );
    let found = folder
        .json("evaluate interactions.csv --target 3 --negative 4 --repeats 5 --model ibcf,naive-bayes+ibcf");
    assert!(found["models"]["naive-bayes+ibcf"]["map_paper@10"].as_f64() > Some(0.0), "{found}");
}

fn without_timings(mut report: Value) -> Value {
    for figures in report["models"].as_object_mut().unwrap().values_mut() {
        figures.as_object_mut().unwrap().retain(|name, _| !name.contains("second"));
    }
    report["models"].take()
}

#[test]
#[ignore = "needs the real logs"]
fn real_logs_load_as_they_were_published() {
    let folder = Folder::with("none", "");
    let [deskdrop, taobao, movies, groceries] = [
        log("raw/deskdrop-users_interactions.csv.gz"),
        log("raw/taobao-UserBehavior.csv.gz"),
        more_log("ml-1m.inter"),
        more_log("groceries.parquet"),
    ]
    .map(|path| path.display().to_string());
    let sizes = |line: String| {
        ["events", "users", "items", "bad_rows"].map({
            let found = folder.json(&line);
            move |size| found[size].as_u64().unwrap()
        })
    };
    assert_eq!(sizes(format!("check {deskdrop} --target LIKE")), [72_312, 1_895, 2_987, 0]);
    assert_eq!(
        sizes(format!("check {taobao} --columns user,item,category,action,time --skip-bad-rows")),
        [84_475, 815, 55_368, 1]
    );
    assert_eq!(sizes(format!("check {movies}")), [1_000_209, 6_040, 3_706, 0]);
    assert_eq!(sizes(format!("check {groceries}")), [1_469_307, 2_469, 68_509, 0]);

    let replay = |flags| folder.json(&format!("replay {flags} --refits 1 --model seqset+ibcf"));
    let raw = replay(format!("{deskdrop} --target LIKE"));
    let cleaned = replay(format!("{} --target like", log("deskdrop.csv.gz").display()));
    assert_eq!(without_timings(raw), without_timings(cleaned));
}

#[test]
fn replay_judges_its_own_cases_file_as_another_systems_lists_in_any_shape() {
    let folder = Folder::with("log.csv", &csv_of(&simulated(1, 3_000, 40, 60)));
    for placement in ["for-you --lead 1m", "next"] {
        let replay = format!("replay log.csv --model recent --placement {placement}");
        folder.json(&format!("{replay} --cases cases.jsonl"));
        let mut rows = Vec::new();
        for line in std::fs::read_to_string(folder.path("cases.jsonl")).unwrap().lines() {
            let case: serde_json::Value = serde_json::from_str(line).unwrap();
            let ranked = case["list"].as_array().unwrap().iter().zip(1..);
            rows.extend(
                ranked.map(|(item, rank)| {
                    format!("{},{},{item},{rank}\n", case["user"], case["asked"])
                }),
            );
        }
        rows.reverse();
        std::fs::write(
            folder.path("ranks.csv"),
            format!("user_id,time,item_id,rank\n{}", rows.concat()),
        )
        .unwrap();
        for file in ["cases.jsonl", "ranks.csv"] {
            let report = folder.json(&format!("{replay} --lists {file}"));
            let [ours, theirs] =
                ["recent", "lists"].map(|name| report["models"][name]["mrr@10"].as_f64().unwrap());
            assert!(
                ours == theirs && (0.01..0.9).contains(&ours),
                "{placement} {file}: {ours} {theirs}"
            );
        }
    }
    let cases = std::fs::read_to_string(folder.path("cases.jsonl")).unwrap();
    std::fs::write(folder.path("answers.jsonl"), cases.replace("\"list\"", "\"was\"")).unwrap();
    let failure = failure_of(
        &mut folder.command("replay log.csv --model recent --lead 1m --lists answers.jsonl"),
    );
    assert!(failure.contains("cannot read --lists"), "{failure}");
    std::fs::write(folder.path("late.csv"), "user,time,item\nu1,2026-01-01T00:00:00Z,i1\n")
        .unwrap();
    let report = folder.json("replay log.csv --model recent --lead 1m --lists late.csv");
    assert_eq!(report["models"]["lists"]["mrr@10"], 0.0);
    assert!(report["warnings"].to_string().contains("has no list by the time"));
}
