//! Refuses topics whose settings would break a guarantee.

use std::collections::BTreeMap;

use futures::executor::block_on;
use rdkafka::admin::ResourceSpecifier;
use rdkafka::error::RDKafkaErrorCode;

use crate::client::is_denial;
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
        let described = match block_on(self.admin()?.describe_configs(&asked, &admin_options())) {
            Err(error) if error.rdkafka_error_code().is_some_and(is_withheld) => Vec::new(),
            described => described?,
        };
        let mut faults = Vec::new();
        for (place, topic) in topics.iter().enumerate() {
            let entries =
                described.get(place).into_iter().flatten().flat_map(|resource| &resource.entries);
            let settings: BTreeMap<_, _> = entries
                .filter_map(|entry| Some((entry.name.as_str(), entry.value.as_deref()?)))
                .collect();
            if let Some(doubt) = doubt_of(topic, &settings) {
                tracing::warn!("{doubt}");
            }
            faults.extend(faults_of(topic, &settings));
        }
        if faults.is_empty() { Ok(()) } else { Err(BusError::TopicSettings(faults.join("\n"))) }
    }
}

fn is_withheld(code: RDKafkaErrorCode) -> bool {
    use RDKafkaErrorCode::{UnsupportedFeature, UnsupportedVersion};
    is_denial(code) || matches!(code, UnsupportedFeature | UnsupportedVersion)
}

fn is_below(settings: &BTreeMap<&str, &str>, key: &str, least: u64) -> bool {
    settings.get(key).and_then(|found| found.parse::<u64>().ok()).is_some_and(|found| found < least)
}

/// What does harm only with some ways of using the topic, or cannot be checked.
fn doubt_of(topic: &TopicSpec, settings: &BTreeMap<&str, &str>) -> Option<String> {
    let name = &topic.name;
    match topic.keeping {
        Keeping::Default => settings.get("cleanup.policy")?.contains("compact").then(|| {
            format!(
                "{name} is compacted, so of unread events with one key only the last may be left"
            )
        }),
        _ if settings.is_empty() => Some(format!(
            "cannot check the settings of {name}; allow DescribeConfigs, or see that it is {topic}"
        )),
        Keeping::LastAndTombstones if is_below(settings, "delete.retention.ms", YEAR_MILLIS) => {
            Some(format!(
                "{name} drops tombstones after delete.retention.ms, and without a whole feed their \
                 items then come back; raise it, or withdraw items with \"available\": false"
            ))
        }
        _ => None,
    }
}

fn faults_of<'a>(
    topic: &'a TopicSpec,
    settings: &'a BTreeMap<&str, &str>,
) -> impl Iterator<Item = String> + 'a {
    let needed: &[(&str, &str, &str)] = match topic.keeping {
        Keeping::Default => &[],
        Keeping::Uncompacted => &[("cleanup.policy", "delete", "compaction would drop messages")],
        Keeping::Forever => &[
            ("cleanup.policy", "delete", "compaction would drop events"),
            ("retention.ms", "-1", "events could expire before a snapshot holds them"),
            ("retention.bytes", "-1", "events could expire before a snapshot holds them"),
            ("unclean.leader.election.enable", "false", "acknowledged events could be lost"),
        ],
        _ => &[("cleanup.policy", "compact", "a key's last message could expire")],
    };
    let has_batches = !matches!(topic.keeping, Keeping::Default | Keeping::Uncompacted);
    let too_small = (has_batches && is_below(settings, "max.message.bytes", LARGEST_MESSAGE))
        .then(|| format!("  {} needs max.message.bytes of {LARGEST_MESSAGE} or more", topic.name));
    too_small.into_iter().chain(needed.iter().filter_map(move |(key, wanted, harm)| {
        let found = settings.get(key).filter(|found| *found != wanted)?;
        Some(format!("  {} has {key}={found} and needs {wanted}: {harm}", topic.name))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Topics;

    #[test]
    fn what_we_create_passes_and_a_brokers_defaults_do_not() {
        for policy in ["delete", "compact,delete"] {
            let defaults = BTreeMap::from([
                ("cleanup.policy", policy),
                ("retention.ms", "604800000"),
                ("unclean.leader.election.enable", "true"),
            ]);
            for topic in Topics::new("n", &[]).all(3) {
                let (mut created, keeping) = (defaults.clone(), topic.keeping);
                created.extend(keeping.config().iter().chain(keeping.precautions()).copied());
                assert_eq!(faults_of(&topic, &created).count(), 0, "{topic}");
                let is_harmless = keeping == Keeping::Default
                    || (keeping, policy) == (Keeping::Uncompacted, "delete");
                assert_eq!(faults_of(&topic, &defaults).count() == 0, is_harmless, "{topic}");
                let is_doubtful = keeping == Keeping::Default && policy != "delete";
                assert_eq!(doubt_of(&topic, &created).is_some(), is_doubtful, "{topic}");
            }
        }
    }
}
