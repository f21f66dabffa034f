// The verdict, and the figures that it rests on.

import { ago, count, h, line, prose, quiet, secondsBetween, show, span, sum, table, utc, words } from "./page.js";

const STALE_SECONDS = 10;
const STALLED_SECONDS = 30;
const RATES_KEPT = 60;

const rates = { events: [], lists: [] };

// Since when messages have waited while none was taken, and what stood then.
let stall = null;

function noteStall({ unrouted_messages: messages, unstored_batches: batches, events, at }) {
  const waiting = messages + batches;
  const hasMoved = !stall || !waiting || waiting < stall.waiting || events !== stall.events;
  stall = { since: hasMoved ? at : stall.since, waiting, events };
}

const isStalled = (at) => secondsBetween(stall.since, at) > STALLED_SECONDS;

// `age` is in seconds, since the worker last gave its status.
export function showVerdict(status, age, trouble) {
  const isStale = age > STALE_SECONDS || Boolean(trouble);
  document.body.classList.toggle("stale", isStale);
  if (status) show("age", `Figures are from ${utc(status.at)}, ${span(age)} ago. Times are by the wall clock unless they say otherwise.`);
  if (!status && !isStale) return;
  const [kind, headline, lines] = isStale ? unknown(trouble) : judge(status);
  show("verdict", h("div", { class: kind }, h("strong", {}, headline), lines.length > 0 && h("ul", {}, lines.map((text) => h("li", {}, prose(text))))));
}

function unknown(trouble) {
  const advice = "The figures below are old. Run `nextact status`, or open another worker's page.";
  return ["bad", `The state is unknown: ${trouble ?? "the worker does not answer"}.`, [advice]];
}

function judge({ problems: reported, notices, behind_transactions, at }) {
  const cure = behind_transactions ? "A producer has left a transaction open; end it." : "Check the workers' logs.";
  const problems = [...reported, ...(isStalled(at) ? [`Messages are waiting, and none is being stored. ${cure}`] : [])];
  if (problems.length) return ["bad", problems.length > 1 ? `${problems.length} things are wrong.` : "Something is wrong.", problems];
  return notices.length ? ["notice", "It is running, and something needs a look.", notices] : ["good", "All is well.", []];
}

export function showHealth(status) {
  const coverage = status.catalogue_coverage === null ? "" : ` · the catalogue covers ${count(100 * status.catalogue_coverage)}% of traffic`;
  show("summary", `${count(status.events)} events in ${status.shards} shards${coverage}`);
  noteStall(status);
  showTiles(status);
  showRejects(status);
  showProcesses(status);
}

function showTiles(status) {
  const { workers, at } = status;
  const tile = (heading, figure, note) => h("div", {}, h("h3", {}, heading), h("b", {}, figure), h("small", {}, note));
  const rate = (heading, name) => {
    const history = rates[name];
    history.push(sum(workers.map((worker) => worker[`${name}_per_second`])));
    history.splice(0, history.length - RATES_KEPT);
    return tile(heading, workers.length ? `${count(history.at(-1))} /s` : "unknown", line(history));
  };
  const times = (field) => workers.map((worker) => worker[field]).filter(Boolean).sort((a, b) => new Date(a) - new Date(b));
  const [waiting, stored, hasLag] = [times("waiting_since")[0], times("last_stored").at(-1), status.unrouted_messages !== null];
  const isKnown = hasLag && !status.shards_without_worker.length;
  const freshness = waiting ? `${span(secondsBetween(waiting, at))} behind` : isStalled(at) ? "stalled" : isKnown ? "up to date" : "unknown";
  show("tiles",
    rate("Events stored", "events"),
    rate("Lists published", "lists"),
    tile("Messages waiting", hasLag ? count(status.unrouted_messages) : "unknown", hasLag && `and ${count(status.unstored_batches)} batches to store`),
    tile("Lists", freshness, stored && `last event stored ${ago(stored, at)}`),
    tile("Dead letters", hasLag ? count(status.dead_letters) : "unknown", "in their topic"));
}

function showRejects({ rejects, dead_letters: letters, at }) {
  const row = ({ kind, is_fault, messages, last, example }) =>
    [words(kind), is_fault ? "dead letter" : "skipped", count(messages), last ? ago(last, at) : "–", example];
  show("rejects", table(["Cause", "Fate", "Messages", "Latest", "Latest example"], rejects.map(row), letters === null ? "" : "None."),
    letters === null && quiet("Dead letters are unknown while Kafka does not answer."),
    rejects.some((cause) => !cause.is_fault) && quiet("A worker's count of skipped messages is kept for a day after its last one."));
}

function showProcesses({ workers, trainer, shards_without_worker: unowned, last_failure: failure, at }) {
  const state = (worker) => (worker.leaving ? "stopping" : worker.ready ? "ready" : "catching up");
  const rows = workers.map((it) => [it.process, state(it), ago(it.at, at), it.shards.join(" ") || "none", count(it.events), it.model ?? "none"]);
  if (unowned.length) rows.push(["no worker", "down", "–", unowned.join(" "), "–", "–"]);
  if (trainer) rows.push([trainer.process, trainer.running ? "trainer, running" : trainer.stopped ? "trainer, ended" : "trainer, down", ago(trainer.at, at), "–", "–", "–"]);
  show("processes", table(["Process", "State", "Reported", "Shards", "Events", "Model"], rows),
    failure && quiet(`Last failure (${failure.cured ? "cured" : "not cured"}), ${ago(failure.at, at)} in ${failure.process}: ${failure.message}`));
}
