// Any placement for any user or item, with its rules and the user's sessions.

import { ago, ask, h, quiet, show, span, table, utc, words } from "./page.js";

const SHOWN_SESSIONS = 10;
const SHOWN_ACTIONS = 4;
const MOST_ITEMS = 200;

const form = document.querySelector("form");
// Pasted ids often come with spaces around them.
const query = new URLSearchParams(location.search);
const [placement, user, items, missing] = ["placement", "user", "items", "missing"].map((name) => query.get(name)?.trim() ?? "");
Object.entries({ user, items, missing }).forEach(([name, value]) => (form.elements[name].value = value));

export async function showLists() {
  try {
    await showList(placement || (user ? "for-you" : items ? "similar" : "trending"));
  } catch (error) {
    show("list", h("p", { class: "answer" }, `No list: ${error.message}.`));
    ["why", "sessions"].forEach((id) => show(id));
  }
}

async function showList(name) {
  const arms = await ask("console/rules");
  const menu = form.elements.placement;
  const option = (it) => new Option(it, it, false, it === placement);
  if (!menu.options.length) menu.append(new Option("automatic", ""), ...Object.keys(arms.model).map(option));
  if (arms.model[name]) showRules(name, arms.model[name]);

  const given = items.split(",").map((item) => item.trim()).filter(Boolean);
  const parameters = [["user", user], ...given.map((item) => ["item", item])];
  const list = await ask(`v1/lists/${encodeURIComponent(name)}`, parameters);
  showRules(name, (arms[list.variant] ?? arms.model)[name]);
  const why = missing && (await ask(`console/why/${encodeURIComponent(name)}`, [...parameters, ["missing", missing]]));
  show("why", why && h("p", { class: "answer" }, `${missing}: ${why.why}`));

  const ofUser = (part) => ask(`v1/users/${encodeURIComponent(user)}/${part}`);
  const [open, history] = list.known ? await Promise.all(["sessions", "events"].map(ofUser)) : [];
  const sessions = [...Map.groupBy(history?.events ?? [], (event) => event.item)].slice(0, SHOWN_SESSIONS);
  const ids = [...sessions.map(([item]) => item), ...list.items.map((entry) => entry.item)].slice(0, MOST_ITEMS);
  const cards = new Map(Object.entries(await ask("console/items", ids.map((item) => ["item", item]))));
  const titles = new Map(Object.entries(list.titles));
  const title = (item) => cards.get(item)?.title ?? titles.get(item) ?? item;

  show("list", quiet(describe(name, list)), list.items.length
    ? h("ol", { class: "cards" }, list.items.map((entry) => card(entry, cards.get(entry.item) ?? {}, title)))
    : quiet("The list is empty."));
  show("sessions", list.known && sessionsOf(sessions, open, title));
}

function describe(name, { fallback, known, model, variant, as_of }) {
  const who = fallback ? "No worker can answer for this user, so this is a stranger's list. " : user && !known ? "This user has no events. " : "";
  return `${who}This is ${name}, made by ${model}${user ? `, in the arm ${variant}` : ""}, at ${utc(as_of)} by the events' clock.`;
}

function card({ item, reason }, { picture, price }, title) {
  const because = {
    own_activity: "The user has acted on it",
    similar_to: `Because of ${title(reason.item)}`,
    ordered_with: `Ordered with ${title(reason.item)}`,
    new_in_category: `New in ${reason.category}`,
  }[reason.kind] ?? words(reason.kind).replace(/^./, (letter) => letter.toUpperCase());
  return h("li", {},
    picture && h("img", { src: picture, alt: "", loading: "lazy", referrerpolicy: "no-referrer" }),
    h("a", { href: `?${new URLSearchParams({ placement: "similar", user, items: item })}` }, title(item)),
    price != null && h("span", {}, typeof price === "number" ? price.toFixed(2) : `${price}`),
    h("small", {}, item),
    h("small", {}, because));
}

function sessionsOf(sessions, open, title) {
  const intents = new Map(open.sessions.map((session) => [session.item, session.intent]));
  const intent = (item) => (intents.get(item) == null ? "–" : `${(100 * intents.get(item)).toFixed(1)}%`);
  const actions = (steps) => (steps.length > SHOWN_ACTIONS ? "… " : "") + steps.slice(0, SHOWN_ACTIONS).map((step) => step.action).reverse().join(" › ");
  const row = ([item, steps]) => [title(item), actions(steps), ago(steps[0].time, open.as_of), intent(item)];
  return [h("h3", {}, "What the user did, by the events' clock"), table(["Item", "Actions", "Last", "Intent"], sessions.map(row))];
}

function showRules(name, rules) {
  const bars = Object.entries(rules.bar_for).map(([action, { secs }]) => `${action} for ${span(secs)}`);
  const rows = [
    ["from", rules.objective + (rules.needs_item ? ", which needs an item" : "")],
    ["length", rules.length],
    ["touched", rules.touched],
    ["target", rules.roles.targets.join(", ")],
    ["negative", rules.roles.negatives.join(", ")],
    ["bar_for", bars.join(", ") || "for ever"],
    ["per_category", rules.per_category],
    ...rules.filters.map((filter) => ["filter", filter]),
    ...rules.boosts.map(({ when, by }) => ["boost", `by ${+by.toFixed(3)} when ${when}`]),
    ...rules.pins.map(({ item, at }) => ["pin", `${item} at ${at}`]),
    ["publish", rules.publish && "yes"],
  ];
  show("rules", h("h3", {}, `The rules of ${name}`), table(["Rule", "In force"], rows.filter(([, value]) => value)));
}
