//! The manual says what the code does.

use std::collections::BTreeSet;
use std::path::Path;

use crate::harness::*;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

fn page(file: &str) -> String {
    std::fs::read_to_string(Path::new(CHECKOUT).join(file)).unwrap()
}

/// Runs the guides' commands in order in an empty folder, and returns what they print.
fn run_guides(names: &[&str], brokers: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let page: String = names.iter().map(|name| page(&format!("docs/guide/{name}.md"))).collect();
    let script: String =
        page.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    let http = format!("127.0.0.1:{}", free_port());
    let script = script
        .replace("localhost:9092", brokers)
        .replace("127.0.0.1:8480", &http)
        .replace("127.0.0.1:8490", &http);
    let path = format!(
        "{}:/usr/bin:/bin",
        Path::new(env!("CARGO_BIN_EXE_nextact")).parent().unwrap().display()
    );
    let mut shell = program("timeout");
    // The trainer runs at a low priority, so on a busy machine its first model takes minutes.
    shell
        .args([
            "1200",
            "bash",
            "-ec",
            &format!("trap 'kill $! 2>/dev/null || true' EXIT\n{script}"),
        ])
        .env_clear()
        .env("PATH", path)
        .env("CHECKOUT", CHECKOUT);
    output_of(shell.current_dir(&folder))
}

#[test]
fn the_guide_fills_each_placement() {
    let output = run_guides(&["fill"], "");
    let list = |request: &str| {
        let line = output.lines().find_map(|line| line.strip_prefix(&format!("{request}: ")));
        Vec::from_iter(line.unwrap_or_else(|| panic!("{request}: {output}")).split(' '))
    };
    for request in ["for-you user=shopper-1", "next user=shopper-1", "next item=tent"] {
        assert_eq!(list(request).len(), 10, "{output}");
    }
    let similar = list("similar item=rain-jacket-m");
    let sizes = |product| similar.iter().filter(|item| item.starts_with(product)).count();
    assert_eq!([sizes("rain-jacket"), sizes("trail-shoe-")], [0, 1], "{output}");
    assert_eq!(list("together item=tent")[0], "sleeping-bag", "{output}");
    let cart = BTreeSet::from_iter(
        list("together item=keyboard item=seeds user=shopper-1").into_iter().take(2),
    );
    assert_eq!(cart, ["compost", "mouse"].into(), "{output}");
    assert!(list("again user=shopper-1")[..3].contains(&"coffee-beans"), "{output}");
    let pages =
        ["", " offset=4"].map(|it| list(&format!("best-sellers category=garden length=4{it}")));
    assert!(pages[0][0] == "seeds" && BTreeSet::from_iter(pages.concat()).len() == 8, "{output}");
    assert_eq!(list("trending filter=item.price < 30").len(), 10, "{output}");
    let home = list("home item=mug context=market:DE");
    assert!(home.len() == 6 && home[0] == "tent", "{output}");
    for text in [
        r#"{"user":"shopper-"#,
        "user,variant,item_1,title_1",
        r#""items":[{"item":"tent","action":"cart""#,
    ] {
        assert!(output.contains(text), "{text}: {output}");
    }
}

#[test]
fn the_guides_lead_from_an_export_to_a_proven_lift() {
    let cluster = Cluster::embedded();
    let output = run_guides(&["try", "connect", "prove"], &cluster.address);
    let mut lists = output.lines().filter(|line| line.contains(r#""model":"#));
    for department in ["KIT", "KIT", "GAR"] {
        let start = format!(r#""items":[{{"item":"{department}-"#);
        assert!(lists.next().is_some_and(|list| list.contains(&start)), "{output}");
    }
    let recommended = output.lines().find(|line| line.starts_with("Recommended:")).unwrap();
    assert!(
        recommended.split(' ').count() == 11
            && recommended.contains("KIT-")
            && !recommended.contains("KIT-1 "),
        "{recommended}"
    );
    assert!(
        output.contains(r#""item":"KIT-3","actions":["cart"],"last_action":"cart""#),
        "{output}"
    );
    for text in ["\n lists ", "Credited to home", "model gets more targets per user than current."]
    {
        assert!(output.contains(text), "{output}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let folders = ["", "docs", "docs/guide"].map(|folder| Path::new(CHECKOUT).join(folder));
    let files = folders.iter().flat_map(|it| it.read_dir().unwrap()).map(|it| it.unwrap().path());
    for file in files.filter(|file| file.extension().is_some_and(|it| it == "md")) {
        let text = std::fs::read_to_string(&file).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { file.clone() } else { file.with_file_name(path) };
            let is_found = match anchor {
                "" => target.exists(),
                _ => anchors(&target).contains(anchor),
            };
            assert!(is_found, "{link} in {}", file.display());
        }
    }
}

fn anchors(file: &Path) -> BTreeSet<String> {
    let text = std::fs::read_to_string(file).unwrap_or_default().to_lowercase();
    let headings = text.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    let is_dropped = |sign: char| !sign.is_alphanumeric() && !" -_".contains(sign);
    headings.map(|(_, heading)| heading.replace(is_dropped, "").replace(' ', "-")).collect()
}

#[test]
fn help_shows_the_flags_that_a_command_uses_and_it_accepts_the_others() {
    let shown = |command| {
        let help = output_of(nextact().args([command, "--help"]));
        ["--brokers <", "--user-field <"].map(|flag| help.contains(flag))
    };
    assert_eq!(["check", "status", "send"].map(shown), [[false, true], [true, false], [true; 2]]);
    output_of(nextact().args(["completions", "bash", "--brokers", "x:1", "--user-field", "id"]));
}

fn names_in(text: &str, prefix: &str) -> BTreeSet<String> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words
        .filter(|word| word.starts_with(prefix))
        .map(|word| word.trim_end_matches("_bucket").to_owned())
        .collect()
}

#[test]
fn every_metric_is_documented_and_every_alert_and_panel_uses_a_real_one() {
    let pipeline = Pipeline::new();
    let run = pipeline.start("run", "a").ready();
    let (_, exposed) = run.get("/metrics");
    let exposed = names_in(
        &exposed.lines().filter(|line| line.starts_with("# TYPE")).collect::<Vec<_>>().join("\n"),
        "nextact_",
    );
    assert_eq!(names_in(&page("docs/metrics.md"), "nextact_"), exposed);
    for file in ["deploy/prometheus/alerts.yml", "deploy/grafana/dashboard.json"] {
        assert_eq!(
            names_in(&page(file), "nextact_").difference(&exposed).collect::<Vec<_>>(),
            [""; 0],
            "{file}"
        );
    }
    let runbook = page("docs/runbook.md");
    for alert in names_in(&page("deploy/prometheus/alerts.yml"), "Nextact") {
        assert!(runbook.contains(&format!("## {alert}\n")), "{alert} has no runbook");
    }
}

#[test]
fn every_command_has_an_example() {
    let help = output_of(nextact().arg("--help"));
    let commands = help
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .lines()
        .map_while(|line| line.split_whitespace().next());
    for command in commands.filter(|command| *command != "help") {
        assert!(
            output_of(nextact().args([command, "--help"]))
                .contains(&format!("Example: nextact {command}")),
            "{command}"
        );
    }
    assert!(output_of(nextact().args(["completions", "bash"])).contains("accept-loss"));
}
