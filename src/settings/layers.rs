//! Lays a TOML file, then `NEXTACT_*`, then flags over the defaults.
//!
//! Text takes the type of the default that it replaces, so a password of `007` stays `007`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use nextact_formats::Mapping;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Flags, Origin, Settings};

type Table = Map<String, Value>;

/// Tables that take any key, dots and all, with text as its value.
const OPEN_TABLES: [&str; 2] = ["bar_for", "kafka"];
/// Variables that share the prefix and are not settings.
const NOT_SETTINGS: [&str; 2] = ["config", "log"];

impl Settings {
    pub fn load(
        defaults: Self,
        flags: &Flags,
        environment: impl Iterator<Item = (OsString, OsString)>,
    ) -> anyhow::Result<Self> {
        let model_tables = table_of(&defaults.models);
        let mut tree = table_of(&defaults);
        tree.extend(model_tables.clone());

        let ours = environment.filter_map(|(name, value)| {
            let (name, value) = (name.into_string().ok()?, value.into_string());
            let key = name.strip_prefix("NEXTACT_")?.to_lowercase();
            Some(value.map(|value| (key, value)).map_err(|_| anyhow!("{name} is not UTF-8 text")))
        });
        let ours = ours.collect::<Result<Vec<_>, _>>()?.into_iter();
        let (special, variables): (Vec<_>, Vec<_>) =
            ours.partition(|(name, _)| NOT_SETTINGS.contains(&name.as_str()));
        let named_file =
            special.into_iter().find(|(name, _)| name == "config").map(|(_, path)| path.into());
        let file: Option<PathBuf> = flags.config.clone().or(named_file);
        if let Some(path) = &file {
            let in_file = || format!("in {}", path.display());
            let text = std::fs::read_to_string(path).with_context(in_file)?;
            // Only the message and its line: the parser would quote the line, which may be a secret.
            let file: Table = toml::from_str(&text)
                .map_err(|error| {
                    let line =
                        text[..error.span().map_or(0, |span| span.start)].split('\n').count();
                    anyhow!("line {line}: {}", error.message())
                })
                .with_context(in_file)?;
            file.into_iter()
                .try_for_each(|(key, value)| set(&mut tree, &key, value))
                .with_context(in_file)?;
        }
        for (name, value) in variables {
            let key = match name.strip_prefix("kafka_") {
                Some(property) => {
                    format!("kafka.{}", property.trim_start_matches('_').replace('_', "."))
                }
                None => name.replace("__", "."),
            };
            set(&mut tree, &key, value.into())
                .with_context(|| format!("in NEXTACT_{}", name.to_uppercase()))?;
        }
        for assignment in &flags.set {
            let (key, value) = assignment.split_once('=').context("--set takes KEY=VALUE")?;
            set(&mut tree, key.trim(), value.into())?;
        }
        flags.given().try_for_each(|(key, value)| set(&mut tree, key, value.into()))?;

        let (of_models, own) =
            tree.into_iter().partition(|(key, _)| model_tables.contains_key(key));
        let origin = Some(Origin { defaults, flags: flags.clone(), file }.into());
        let settings = Self { models: typed(of_models)?, origin, ..typed(own)? };
        settings.validate()?;
        Ok(settings)
    }

    pub fn file(&self) -> Option<&PathBuf> {
        self.origin.as_ref()?.file.as_ref()
    }

    /// These settings, with the rules for lists as the file has them now.
    pub fn with_present_rules(&self) -> anyhow::Result<Self> {
        let Some(Origin { defaults, flags, .. }) = self.origin.as_deref() else {
            return Ok(self.clone());
        };
        let present = Self::load(defaults.clone(), flags, std::env::vars_os())?;
        ensure!(present.roles() == self.roles(), "a change of target or negative needs a restart");
        let is_same = (present.holdout, &present.experiment) == (self.holdout, &self.experiment);
        ensure!(is_same, "a change of the experiment needs a restart");
        let Self { list_length, per_category, new_item_share, bar_for, placements, models, .. } =
            present;
        Ok(Self {
            list_length,
            per_category,
            new_item_share,
            bar_for,
            placements,
            models,
            ..self.clone()
        })
    }
}

fn table_of(settings: &impl serde::Serialize) -> Table {
    match serde_json::to_value(settings) {
        Ok(Value::Object(table)) => table,
        _ => unreachable!("settings are structs"),
    }
}

fn typed<T: DeserializeOwned>(table: Table) -> anyhow::Result<T> {
    serde_path_to_error::deserialize(Value::Object(table))
        .map_err(|error| anyhow!("the setting {} is not valid: {}", error.path(), error.inner()))
}

fn set(tree: &mut Table, key: &str, value: Value) -> anyhow::Result<()> {
    // Placements and arms have no defaults to take a type from, so text is read as JSON where it can be.
    if let Some((head, rest)) =
        key.split_once('.').filter(|it| it.0 == "placements" || key.starts_with("experiment.arms."))
    {
        let slot = rest.split('.').fold(&mut tree[head], |table, part| {
            *table = table.as_object().cloned().unwrap_or_default().into();
            &mut table[part]
        });
        let is_text = rest.ends_with(".from") || rest.ends_with(".filter");
        *slot = if is_text { value } else { like(&Value::Bool(false), value) };
        return Ok(());
    }
    if let Value::Object(table) = value {
        return table
            .into_iter()
            .try_for_each(|(inner, value)| set(tree, &format!("{key}.{inner}"), value));
    }
    let (mut table, mut path) = (tree, key);
    // A topic's name may hold dots, and a mapping's keys do not.
    if let Some((topic, field)) =
        key.strip_prefix("sources.").and_then(|rest| rest.rsplit_once('.'))
    {
        let mapping = &mut table["sources"][topic];
        if mapping.is_null() {
            *mapping = table_of(&Mapping::default()).into();
        }
        (table, path) = (mapping.as_object_mut().expect("a mapping is a table"), field);
    }
    while let Some((head, rest)) = path.split_once('.') {
        let head = head.replace('-', "_");
        let unknown = unknown(key, &head, table);
        let inner = table.get_mut(&head).and_then(Value::as_object_mut).context(unknown)?;
        if OPEN_TABLES.contains(&head.as_str()) {
            ensure!(head != "kafka" || shown(rest) == rest, "there is no setting {}", shown(key));
            let text = text_of(value);
            // Once it is typed, an error no longer knows the key.
            ensure!(
                head == "kafka" || humantime::parse_duration(&text).is_ok(),
                "the setting {} must be a duration, such as 30d",
                shown(key)
            );
            inner.insert(rest.to_owned(), text.into());
            return Ok(());
        }
        (table, path) = (inner, rest);
    }
    let name = path.replace('-', "_");
    let unknown = unknown(key, &name, table);
    let slot = table.get_mut(&name).context(unknown)?;
    ensure!(!slot.is_object(), "{key} is a table of settings; set its keys, as in {key}.KEY");
    *slot = like(slot, value);
    Ok(())
}

/// After a slip such as `KEY:VALUE`, what is taken for the key may hold a secret.
fn shown(key: &str) -> String {
    match key.find(|letter: char| !letter.is_alphanumeric() && !"_.-".contains(letter)) {
        Some(end) => format!("{}…", &key[..end]),
        None => key.to_owned(),
    }
}

/// The error if `table` lacks `name`, which is a part of `key`.
fn unknown(key: &str, name: &str, table: &Table) -> String {
    let names = Vec::from_iter(table.keys().map(String::as_str));
    let distances = names.iter().map(|known| (strsim::osa_distance(name, known), known));
    let hint = match distances.min() {
        Some((1..=2, nearest)) => format!("did you mean {nearest}?"),
        _ => format!("there are {}", names.join(", ")),
    };
    format!("there is no setting {}; {hint}", shown(key))
}

fn text_of(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

/// Converts `value` to the kind of `default`, where it can.
fn like(default: &Value, value: Value) -> Value {
    match (default, value) {
        (Value::Array(defaults), Value::Array(values)) => {
            let element = defaults.first().cloned().unwrap_or_else(|| "".into());
            values.into_iter().map(|value| like(&element, value)).collect()
        }
        (Value::Array(_), value) => {
            let text = text_of(value);
            let written_as_list = serde_json::from_str::<Vec<Value>>(&text);
            let split = |_| {
                text.split(',')
                    .map(str::trim)
                    .filter(|part| !part.is_empty())
                    .map(Value::from)
                    .collect()
            };
            like(default, Value::Array(written_as_list.unwrap_or_else(split)))
        }
        (Value::Number(_) | Value::Bool(_), Value::String(text)) => {
            serde_json::from_str(&text).unwrap_or(text.into())
        }
        (Value::String(_) | Value::Null, value) => text_of(value).into(),
        (_, value) => value,
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::cli::Cli;

    fn load(file: &str, environment: &[(&str, &str)], flags: &[&str]) -> anyhow::Result<Settings> {
        let config = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&config, file).unwrap();
        let arguments = ["nextact", "worker", "--config", config.path().to_str().unwrap()];
        let cli = Cli::parse_from(arguments.iter().chain(flags));
        let environment = environment.iter().map(|(name, value)| (name.into(), value.into()));
        Settings::load(Settings::default(), &cli.flags, environment)
    }

    fn refusal(file: &str, environment: &[(&str, &str)], flags: &[&str]) -> String {
        format!("{:#}", load(file, environment, flags).err().expect("it should be refused"))
    }

    #[test]
    fn flags_override_the_environment_which_overrides_the_file() {
        let file = "name = 'file'\nbrokers = 'file'\nstore = 'file'\n[trending]\nhalf_life = '2h'";
        let environment = [
            ("NEXTACT_NAME", "env"),
            ("NEXTACT_BROKERS", "env"),
            ("NEXTACT_TRENDING__COUNTS", "targets"),
        ];
        let settings =
            load(file, &environment, &["--name", "flag", "--set", "list_length=5"]).unwrap();
        assert_eq!([settings.name, settings.brokers, settings.store], ["flag", "env", "file"]);
        assert_eq!(settings.list_length, 5);
        assert_eq!(settings.models.trending.half_life.as_secs(), 7_200);
        assert_eq!(settings.models.trending.counts, nextact_models::trends::Counted::Targets);
    }

    #[test]
    fn actions_are_text_however_they_are_written() {
        for (file, flags) in [
            ("target = [3, 'buy']", &[][..]),
            ("", &["--target", "3", "--target", "buy"]),
            ("target = '3, buy'", &[]),
        ] {
            assert_eq!(load(file, &[], flags).unwrap().target, ["3".into(), "buy".into()]);
        }
    }

    #[test]
    fn kafka_properties_keep_their_dots_and_their_text() {
        let file = "[kafka]\nsession.timeout.ms = 6000\n'client.rack' = 'a'";
        let settings = load(file, &[("NEXTACT_KAFKA_SASL_PASSWORD", "007")], &[]).unwrap();
        let expected =
            [("client.rack", "a"), ("sasl.password", "007"), ("session.timeout.ms", "6000")];
        assert_eq!(
            settings.kafka,
            expected.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
        );
    }

    #[test]
    fn an_unknown_key_is_refused_wherever_it_stands() {
        assert!(
            refusal("brokres = 'a'", &[], &[])
                .contains("no setting brokres; did you mean brokers?")
        );
        assert!(
            refusal("", &[("NEXTACT_TRAGET", "a")], &[])
                .contains("in NEXTACT_TRAGET: there is no setting traget")
        );
        assert!(
            refusal("", &[], &["--set", "trending.life=1h"])
                .contains("there are counts, half_life")
        );
    }

    #[test]
    fn a_bad_value_is_refused_by_its_key() {
        assert!(
            refusal("", &[], &["--snapshot-every", "soon"]).contains("snapshot_every is not valid")
        );
        assert!(refusal("shards = 0", &[], &[]).contains("shards must be from 1"));
    }

    #[test]
    fn a_syntax_error_does_not_quote_its_line() {
        let message = refusal("[kafka]\nsasl.password = hunter2", &[], &[]);
        assert!(message.contains("line 2") && !message.contains("hunter2"), "{message}");
    }
}
