//! Shows each event as it arrives, and the list that follows it.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::{Duration, Instant};

use nextact_bus::{Reader, Start};
use nextact_formats::{Decoding, Input, ListCodec, Sources};
use nextact_ingest::{Pipeline, Repeats, Sender};
use nextact_schemas::{Abandonment, List, Reason, Record};

use super::shop::{self, Shop};
use crate::settings::Settings;
use crate::watching::{reader_of, watch};

const SHOP_EVENT_EVERY: Duration = Duration::from_secs(2);
const SHOWN_ITEMS: usize = 4;
const SHOWN_A_SECOND: usize = 5;
const EVENTS_BETWEEN_INVITATIONS: usize = 12;

pub fn invitation(settings: &Settings, is_shop: bool) -> String {
    let (item, action) = if is_shop { (shop::EXAMPLE_ITEM, "cart") } else { ("any-item", "view") };
    let (brokers, topic) = (&settings.brokers, &settings.topic_names().events);
    format!(
        "To produce an event of your own, paste this into another terminal. Ctrl-C stops.\n\n  \
         echo '{{\"user\":\"you\",\"item\":\"{item}\",\"action\":\"{action}\"}}' | kcat -P -b {brokers} -t {topic}\n"
    )
}

/// Runs until a stop. With a shop, it also plays the shoppers.
pub fn run(
    pipeline: &Pipeline,
    sources: &Sources,
    mut shop: Option<Shop>,
    invitation: &str,
) -> anyhow::Result<()> {
    let Pipeline { bus, topics, clock, stop, .. } = pipeline;
    let mut events = reader_of(bus, &topics.reader_group, &topics.events, Start::Latest)?;
    let mut lists = reader_of(bus, &topics.reader_group, &topics.recommendations, Start::Latest)?;
    let abandoned = topics
        .is_watching
        .then(|| reader_of(bus, &topics.reader_group, &topics.abandoned, Start::Latest));
    let mut abandoned = abandoned.transpose()?;
    let mut sender = Sender::new(bus, topics, Repeats::default(), stop)?;
    let mut output = std::io::stdout();
    let label = if shop.is_some() { "The simulated shop's past" } else { "The log" };
    writeln!(output, "{label} is stored. New events and the lists that they change:\n")?;

    let mut awaited = BTreeSet::new();
    let (mut shopped, mut second, mut shown_this_second, mut shown) =
        (Instant::now(), Instant::now(), 0, 0);
    while !stop.is_requested() {
        if let Some(shop) = shop.as_mut().filter(|_| shopped.elapsed() > SHOP_EVENT_EVERY) {
            sender.send(shop.next_action(clock.now()))?;
            sender.flush()?;
            shopped = Instant::now();
        }
        if second.elapsed() > Duration::from_secs(1) {
            (second, shown_this_second) = (Instant::now(), 0);
        }
        // Lists are taken first and shown last, so that each follows the event that caused it.
        let mut published = Vec::new();
        watch(&mut lists, |message| {
            published.extend(message.payload().map(|it| ListCodec::list_as_json(it).into_owned()));
            Ok(published.len() < 10_000)
        })?;
        watch(&mut events, |message| {
            let (key, payload, mut decoding) =
                (message.key(), message.payload(), Decoding::default());
            let input = Input { topic: &topics.events, key, payload, produced: clock.now() };
            let _ = sources.decode(input, clock.now(), &mut decoding);
            if let Some(event) = decoding
                .records
                .pop()
                .and_then(Record::into_action)
                .filter(|_| shown_this_second < SHOWN_A_SECOND)
            {
                (shown_this_second, shown) = (shown_this_second + 1, shown + 1);
                if shown % EVENTS_BETWEEN_INVITATIONS == 0 {
                    writeln!(output, "\n{invitation}")?;
                }
                let [user, action, item] =
                    [event.user.as_str(), event.action.as_str(), event.item.as_str()]
                        .map(str::escape_debug);
                writeln!(output, "{user}: {action} {item}")?;
                awaited.insert(event.user);
            }
            Ok(!stop.is_requested())
        })?;
        for list in published.iter().filter_map(|list| serde_json::from_slice::<List>(list).ok()) {
            if awaited.remove(&list.user) {
                writeln!(output, "{}", summary(&list))?;
            }
        }
        abandoned.iter_mut().try_for_each(show_abandoned)?;
    }
    Ok(())
}

fn show_abandoned(reader: &mut Reader) -> anyhow::Result<()> {
    watch(reader, |message| {
        if let Ok(Abandonment { user, items, .. }) =
            serde_json::from_slice(message.payload().unwrap_or_default())
        {
            let items = Vec::from_iter(items.iter().map(|it| it.item.as_str()));
            println!("{}", format!("{user} has abandoned {}", items.join(", ")).escape_debug());
        }
        Ok(false)
    })
}

fn summary(list: &List) -> String {
    let items = list.items.iter().take(SHOWN_ITEMS).map(|entry| {
        let item = entry.item.as_str().escape_debug();
        match &entry.reason {
            Reason::SimilarTo { item: source } => {
                format!("{item} (like {})", source.as_str().escape_debug())
            }
            other => {
                let reason = serde_json::json!(other);
                format!(
                    "{item} ({})",
                    reason["kind"].as_str().unwrap_or_default().replace('_', " ")
                )
            }
        }
    });
    let model = list.model.split('@').next().unwrap_or_default();
    format!(
        "  list for {} by {model}: {}, ...",
        list.user.as_str().escape_debug(),
        items.collect::<Vec<_>>().join(", ")
    )
}
