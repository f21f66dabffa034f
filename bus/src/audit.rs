//! Refuses topics whose settings would break a guarantee.

use std::collections::BTreeMap;

use futures::executor::block_on;
use rdkafka::admin::ResourceSpecifier;

use crate::cluster::admin_options;
use crate::{Bus, BusError, Keeping, TopicSpec};

const YEAR_MILLIS: u64 = 365 * 86_400_000;
const LARGEST_MESSAGE: u64 = 1_000_000;

impl Bus {
    pub fn audit(&self, topics: &[TopicSpec]) -> Result<(), BusError> {
        // The embedded broker has no settings to ask for.
        if self.is_embedded() {
            return Ok(());
        }
        let asked: Vec<_> =
            topics.iter().map(|topic| ResourceSpecifier::Topic(&topic.name)).collect();
        let described =
            block_on(self.admin()?.describe_configs(&asked, &admin_options())).unwrap_or_default();
        let mut faults = Vec::new();
        for (place, topic) in
            topics.iter().enumerate().filter(|(_, topic)| topic.keeping != Keeping::Default)
        {
            let entries =
                described.get(place).into_iter().flatten().flat_map(|resource| &resource.entries);
            let settings: BTreeMap<_, _> = entries
                .filter_map(|entry| Some((entry.name.as_str(), entry.value.as_deref()?)))
                .collect();
            if settings.is_empty() {
                tracing::warn!(
                    "cannot check the settings of {}; allow DescribeConfigs, or see that it is {topic}",
                    topic.name
                );
            }
            let is_below = |key, least: u64| {
                settings
                    .get(key)
                    .and_then(|found| found.parse::<u64>().ok())
                    .is_some_and(|found| found < least)
            };
            if topic.keeping == Keeping::LastAndTombstones
                && is_below("delete.retention.ms", YEAR_MILLIS)
            {
                tracing::warn!(
                    "{} drops tombstones after delete.retention.ms, and without a whole feed their items then come back; \
                     raise it, or withdraw items with \"available\": false",
                    topic.name
                );
            }
            if is_below("max.message.bytes", LARGEST_MESSAGE) {
                faults.push(format!(
                    "  {} needs max.message.bytes of {LARGEST_MESSAGE} or more",
                    topic.name
                ));
            }
            faults.extend(faults_of(topic, &settings));
        }
        if faults.is_empty() { Ok(()) } else { Err(BusError::TopicSettings(faults.join("\n"))) }
    }
}

fn faults_of<'a>(
    topic: &'a TopicSpec,
    settings: &'a BTreeMap<&str, &str>,
) -> impl Iterator<Item = String> + 'a {
    let needed: &[(&str, &str, &str)] = match topic.keeping {
        Keeping::Default => &[],
        Keeping::Forever => &[
            ("cleanup.policy", "delete", "compaction would drop events"),
            ("retention.ms", "-1", "events could expire before a snapshot holds them"),
            ("retention.bytes", "-1", "events could expire before a snapshot holds them"),
            ("unclean.leader.election.enable", "false", "acknowledged events could be lost"),
        ],
        _ => &[("cleanup.policy", "compact", "a key's last message could expire")],
    };
    needed.iter().filter_map(move |(key, wanted, harm)| {
        let found = settings.get(key).filter(|found| *found != wanted)?;
        Some(format!("  {} has {key}={found} and needs {wanted}: {harm}", topic.name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Topics;

    #[test]
    fn what_we_create_passes_and_a_brokers_defaults_do_not() {
        let defaults = BTreeMap::from([
            ("cleanup.policy", "delete"),
            ("retention.ms", "604800000"),
            ("retention.bytes", "-1"),
        ]);
        for topic in Topics::new("n", &[]).all(3) {
            let mut created = defaults.clone();
            created.extend(topic.keeping.config().iter().copied());
            assert_eq!(faults_of(&topic, &created).count(), 0, "{topic}");
            assert_eq!(
                faults_of(&topic, &defaults).count(),
                usize::from(topic.keeping != Keeping::Default),
                "{topic}"
            );
        }
    }
}
