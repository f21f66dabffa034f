//! The names of a pipeline's topics and groups, and how each topic keeps its messages.

use std::fmt;

#[derive(Clone, Debug)]
pub struct Topics {
    name: String,
    /// The team's topics, then `events`.
    pub inputs: Vec<String>,
    /// The pipeline's own input, so that `send` never writes to a topic that others read.
    pub events: String,
    pub actions: String,
    pub recommendations: String,
    pub similar: String,
    pub trending: String,
    pub items: String,
    pub trends: String,
    pub dead_letters: String,
    /// Shares out the input partitions.
    pub router_group: String,
    /// Shares out the shards.
    pub shard_group: String,
    /// Kafka wants a group even of a client that joins none.
    pub reader_group: String,
}

impl Topics {
    pub fn new(name: &str, inputs: &[String]) -> Self {
        let named = |suffix| format!("{name}.{suffix}");
        let mut distinct = Vec::new();
        for topic in inputs.iter().cloned().chain([named("events")]) {
            if !distinct.contains(&topic) {
                distinct.push(topic);
            }
        }
        Self {
            inputs: distinct,
            events: named("events"),
            actions: named("actions"),
            recommendations: named("recommendations"),
            similar: named("similar"),
            trending: named("trending"),
            items: named("items"),
            trends: named("trends"),
            name: name.to_owned(),
            dead_letters: named("dead-letters"),
            router_group: named("router"),
            shard_group: named("shards"),
            reader_group: named("readers"),
        }
    }

    /// The topics whose partition i belongs to shard i.
    pub fn sharded(&self, shards: i32) -> [TopicSpec; 4] {
        [
            TopicSpec::new(&self.actions, shards, Keeping::Forever),
            TopicSpec::new(&self.recommendations, shards, Keeping::LastPerKey),
            TopicSpec::new(&self.similar, shards, Keeping::LastPerKey),
            TopicSpec::new(&self.trends, shards, Keeping::LastOnly),
        ]
    }

    pub fn all(&self, shards: i32) -> Vec<TopicSpec> {
        let inputs = self.inputs.iter().map(|name| TopicSpec::new(name, shards, Keeping::Default));
        let dead_letters = TopicSpec::new(&self.dead_letters, 1, Keeping::Uncompacted);
        let trending = TopicSpec::new(&self.trending, 1, Keeping::LastOnly);
        inputs
            .chain(self.sharded(shards))
            .chain([self.catalogue(shards), trending, dead_letters])
            .collect()
    }

    pub fn catalogue(&self, partitions: i32) -> TopicSpec {
        TopicSpec::new(&self.items, partitions, Keeping::LastAndTombstones)
    }

    /// The ACLs that a worker needs, a line each.
    pub fn rights(&self) -> String {
        let own = format!(
            "  topics prefixed {}.: Read, Write, Describe, DescribeConfigs; Create, unless they exist",
            self.name
        );
        let read = self
            .inputs
            .iter()
            .filter(|topic| **topic != self.events)
            .map(|topic| format!("  topic {topic}: Read, Describe, DescribeConfigs"));
        let rest = [
            format!("  topic {}: Delete, to trim it", self.actions),
            format!("  groups prefixed {}.: Read, Describe", self.name),
            "  the cluster: IdempotentWrite, before Kafka 2.8".to_owned(),
        ];
        [own].into_iter().chain(read).chain(rest).collect::<Vec<_>>().join("\n")
    }
}

#[derive(Clone, Debug)]
pub struct TopicSpec {
    pub name: String,
    pub partitions: i32,
    pub keeping: Keeping,
}

impl TopicSpec {
    pub fn new(name: &str, partitions: i32, keeping: Keeping) -> Self {
        Self { name: name.to_owned(), partitions, keeping }
    }
}

impl fmt::Display for TopicSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} with {} partitions", self.name, self.partitions)?;
        let mut settings = self.keeping.config().iter().chain(self.keeping.precautions());
        settings.try_for_each(|(key, value)| write!(f, ", {key}={value}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keeping {
    /// The broker's own retention.
    Default,
    /// The same, but every message counts, whatever its key.
    Uncompacted,
    /// Until nextact trims it.
    Forever,
    LastPerKey,
    /// A tombstone must stay too, or a withdrawn item would come back as merely unlisted.
    LastAndTombstones,
    /// One key, rewritten often.
    LastOnly,
}

impl Keeping {
    /// Settings that some services fix, at these values, and let nobody name.
    pub(crate) fn precautions(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Forever => &[("unclean.leader.election.enable", "false")],
            _ => &[],
        }
    }

    pub(crate) fn config(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Default => &[],
            Self::Uncompacted => &[("cleanup.policy", "delete")],
            Self::Forever => {
                &[("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")]
            }
            // Only closed segments are compacted, so a daily roll bounds how long an old list stays.
            Self::LastPerKey => &[("cleanup.policy", "compact"), ("segment.ms", "86400000")],
            Self::LastAndTombstones => {
                &[("cleanup.policy", "compact"), ("delete.retention.ms", "3153600000000")]
            }
            Self::LastOnly => &[("cleanup.policy", "compact"), ("segment.ms", "600000")],
        }
    }
}
