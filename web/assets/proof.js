// How good the models are, and what experiments show.

import { ago, ask, count, h, line, quiet, show, table, utc } from "./page.js";

const REPORT_PATIENCE_MS = 600_000;

export function showModels({ models, at }) {
  const figure = (model, name, digits) => model.figures[name]?.toFixed(digits) ?? "–";
  const state = ({ refusal, pinned, live, rejection }) =>
    refusal ? `skipped: ${refusal}` : pinned ? "pinned" : live ? "live" : rejection ? `rejected: ${rejection}` : "–";
  const row = (it) => [it.version, state(it), it.model, ago(it.fitted_at, at), count(it.figures.events), figure(it, "check_mrr@10", 3), `${figure(it, "fit_seconds", 1)} s`];
  const scores = models.map((model) => model.figures["check_mrr@10"]).filter((score) => score != null).reverse();
  show("models",
    scores.length > 1 && [h("h3", {}, "MRR@10, from the oldest version to the newest"), line(scores)],
    table(["Version", "State", "Model", "Fitted", "Events", "MRR@10", "Fit"], models.map(row), "None yet. Until there is one, users get recent and trending items."),
    scores.length > 0 && quiet("Each version is checked on answers that it did not learn from. They differ between versions, so small changes are chance."));
}

export function showExperiments({ experiments }) {
  const arms = ({ shares }) => Object.entries(shares).map(([arm, share]) => `${arm} ${count(100 * share)}%`).join(", ");
  const row = ({ split, since, until }) => [split.name, arms(split), utc(since), until ? utc(until) : "running"];
  show("experiments", table(["Name", "Arms beside the usual", "From", "Until"], experiments.toReversed().map(row), "None has run. The manual's page on experiments says how to start one."));
  document.getElementById("compute").hidden = !experiments.length;
}

export async function showReport() {
  show("report", quiet("Reading the snapshots…"));
  try {
    const report = await ask("console/report", [], REPORT_PATIENCE_MS);
    const placements = Object.entries(report.placements).map(([name, rows]) => [`Credited to ${name}`, rows]);
    show("report",
      quiet(`Targets: ${report.targets.join(", ")}. An action is credited to the latest impression of its item within ${report.window}.`),
      [...report.warnings, ...report.verdicts].map((text) => h("p", { class: "answer" }, text)),
      [["The whole site", report.arms], ...placements].flatMap(([heading, rows]) => [h("h3", {}, heading), arms(rows)]),
      quiet(`Worked out at ${utc(report.at)}. Lift is against ${report.control}, with a 95% interval that holds however often you look.`));
  } catch (error) {
    show("report", h("p", { class: "answer" }, `No results: ${error.message}.`));
  }
}

function arms(rows) {
  const percent = (share) => `${share < 0 ? "" : "+"}${(100 * share).toFixed(1)}%`;
  const lift = (it) => (it ? `, ${percent(it.value)} (${it.interval?.map(percent).join(" to ") ?? "too few"})` : "");
  const cell = (figure, scale = 1, unit = "") => (figure.value == null ? "–" : (scale * figure.value).toFixed(unit ? 2 : 4) + unit + lift(figure.lift));
  const row = (it) => [it.arm, count(it.users), count(it.impressions), cell(it.click_through, 100, "%"), cell(it.targets_per_user), cell(it.value_per_user)];
  return table(["Arm", "Users", "Impressions", "Click-through", "Targets per user", "Value per user"], rows.map(row));
}
