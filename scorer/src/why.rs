//! Why an item is missing from a list.

use nextact_models::Rules;
use nextact_schemas::ItemId;

use crate::Treatment;
use crate::view::{ListOptions, View, Visitor};

impl View<'_> {
    pub fn why_missing(
        &self,
        rules: &Rules,
        visitor: &Visitor,
        options: ListOptions,
        item: &ItemId,
    ) -> String {
        if self.serving.experiment.treatment(&visitor.variant) == Treatment::External {
            return format!(
                "The user is in the arm {}, which your own system serves.",
                visitor.variant
            );
        }
        let list = self.list(rules, visitor, options).1;
        let list = Vec::from_iter(list.iter().map(|entry| &entry.item));
        if let Some(place) = list.iter().position(|listed| *listed == item) {
            return format!("It is in the list, at place {}.", place + 1);
        }
        let ListOptions { items, filters, excluded, .. } = options;
        let request =
            nextact_models::Request { items, filters, excluded, ..self.request(rules, visitor) };
        if let Some(obstacle) = nextact_models::obstacle(self.trained(), &request, item, &list) {
            return obstacle.to_string();
        }
        let longest = ListOptions { length: Some(Rules::LONGEST), ..options };
        let longest = self.list(rules, visitor, longest).1;
        let unknown = items.iter().find(|given| !self.knows(given));
        match longest.iter().position(|entry| entry.item == *item) {
            Some(place) => format!(
                "No rule bars it, and others rank higher. In a list of {} it has place {}.",
                Rules::LONGEST,
                place + 1
            ),
            None if !self.knows(item) => "No event and no listing names it. Check its id.".into(),
            None if let Some(given) = unknown => format!(
                "The list was asked for with {given}, which no event and no listing names. Check that id."
            ),
            None if longest.len() < Rules::LONGEST => {
                "No rule bars it, but the model does not propose it for this request.".into()
            }
            None => format!("No rule bars it, and it is not among the best {}.", Rules::LONGEST),
        }
    }
}
