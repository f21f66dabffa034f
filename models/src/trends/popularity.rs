//! Counts a whole log's votes as the shards do.

use nextact_schemas::Role;

use super::counts::STANDARD_HALF_LIVES;
use crate::data::{Popularity, Ranking, Training};
use crate::settings::Counted;

/// Every fit pays for this, so it remembers each item's last voter where `votes` would sort.
pub(crate) fn popularity(training: &Training) -> Popularity {
    let ([.., week], trending) = (STANDARD_HALF_LIVES, &training.settings.trending);
    let half_lives = [trending.half_life.as_secs_f64(), week];
    let items = training.histories.items();
    let mut popularity = Popularity::new(training.end(), half_lives, items);
    // By item, then by ranking: the user and the day.
    let mut last_votes = vec![[(u32::MAX, 0); 2]; items];
    for user in 0..training.histories.users() {
        for step in training.steps(user) {
            let (role, vote) = (training.role(step), (user as u32, step.time.day() as i32));
            let is_target = role == Role::Target;
            let is_trend = is_target || role != Role::Negative && trending.counts == Counted::All;
            for (ranking, counts) in
                [(Ranking::Trending, is_trend), (Ranking::BestSellers, is_target)]
            {
                let last = &mut last_votes[step.item as usize][ranking as usize];
                if counts && std::mem::replace(last, vote) != vote {
                    popularity.count(ranking, step.item, step.time);
                }
            }
        }
    }
    popularity
}

#[cfg(test)]
mod tests {
    use nextact_schemas::{Roles, Step, Timestamp};

    use super::super::votes::votes;
    use super::*;
    use crate::{HistoriesBuilder, ModelSettings, Rules};

    #[test]
    fn it_counts_the_votes_that_shards_count() {
        let (mut random, mut builder) = (fastrand::Rng::with_seed(1), HistoriesBuilder::default());
        for user in ["a", "b", "c"] {
            let steps = Vec::from_iter((0..100).map(|hour| {
                let (item, action) = (["x", "y", "z"], ["view", "buy", "hide"]);
                let [item, action] = [item, action].map(|all| random.choice(all).unwrap());
                Step::new(item.into(), action.into(), Timestamp::from_seconds(hour * 3_600))
            }));
            builder.push(&user.into(), &steps);
        }
        let (histories, mut settings) = (builder.build(), ModelSettings::default());
        let roles = Roles { targets: vec!["buy".into()], negatives: vec!["hide".into()] };
        let rules = [Rules::new(roles)];
        for counts in [Counted::All, Counted::Targets] {
            settings.trending.counts = counts;
            let training = Training::new(&settings, &rules, &histories, Timestamp::MAX);
            let [_, day, week] = STANDARD_HALF_LIVES;
            let mut expected = Popularity::new(training.end(), [day, week], 3);
            for user in 0..3 {
                let steps =
                    training.steps(user).iter().map(|it| (it.item, training.role(it), it.time));
                for vote in votes(steps) {
                    let trend = if counts == Counted::All { Some(vote.time) } else { vote.target };
                    trend.iter().for_each(|it| expected.count(Ranking::Trending, vote.item, *it));
                    vote.target
                        .iter()
                        .for_each(|it| expected.count(Ranking::BestSellers, vote.item, *it));
                }
            }
            assert_eq!(format!("{:?}", popularity(&training)), format!("{expected:?}"));
        }
    }
}
