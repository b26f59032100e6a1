// The five charts of a stream.

const OURS = "var(--ink)",
  PLAIN = "var(--plain)",
  OTHERS = "var(--others)",
  WRONG = "var(--bad)";
const PALETTE = "#3b76d6 #f0922b #2aa889 #a469d8 #e66a9f #7cb342 #45b8dc #d9b91f #a9714b #5560a8".split(" ");
const GOLDEN_ANGLE = 137.5;
const LABEL_ROWS = 8;
const PIXELS_A_ROUND = 8;
const colours = new Map();
const predictionsShown = { sampled: false };

// A name keeps the colour that it was first given, in every chart and stream of the page.
function colourOf(expert) {
  const turn = colours.size;
  const fresh =
    PALETTE[turn] ?? `oklch(${[0.72, 0.56, 0.8, 0.64][turn % 4]} 0.13 ${(turn * GOLDEN_ANGLE) % 360})`;
  if (!colours.has(expert)) colours.set(expert, fresh);
  return colours.get(expert);
}

const lossWord = ({ summary }) =>
  summary.kind === "label" ? "mistakes" : `${summary.loss_name.replace("brier", "Brier")} loss`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const drawsLots = ({ summary }) => summary.expected_loss !== summary.loss;

function contenders(view) {
  const { curves, summary, best } = view;
  return [
    { name: summary.rule, values: curves.loss, colour: OURS, look: "bold" },
    drawsLots(view) && {
      name: "averaged over draws",
      values: curves.expected_loss,
      colour: OURS,
      look: "dotted",
    },
    { name: view.plain, values: curves.baseline_loss, colour: PLAIN, look: "dashed" },
    best && {
      name: `best expert: ${best[0]}`,
      values: curves.best_loss,
      colour: colourOf(best[0]),
      look: "line",
    },
  ].filter(Boolean);
}

function lossChart(view) {
  const slept = view.best && view.best[1].rounds < view.summary.rounds;
  return lineChart({
    id: "loss",
    title: `Cumulative ${lossWord(view)}`,
    about: `Lower is better.${slept ? " Where the best expert slept, it is given the rule's loss." : ""}`,
    rounds: view.curves.rounds,
    series: contenders(view),
  });
}

function differenceChart(view) {
  const plain = view.curves.baseline_loss;
  // A gap within the sums' rounding error is none; magnified, it would look like a finding.
  const gap = (total, i) =>
    Math.abs(total - plain[i]) <= 1e-12 * plain[i] ? 0 : (total ?? NaN) - (plain[i] ?? NaN);
  const series = contenders(view).map((each) => ({ ...each, values: each.values.map(gap) }));
  const reach = ({ values }) => Math.max(...values.map(Math.abs));
  const [ours, last] = [reach(series[0]), reach(series.at(-1))];
  // An expert far enough off to read in the other chart would flatten the rule's curve in this one.
  if (view.best && ours > 0 && last > 5 * ours && last > plain.at(-1) / 5) series.pop();
  return lineChart({
    id: "difference",
    title: `Difference from the ${view.plain}`,
    about: `The same curves, less the ${view.plain}'s. Below zero beats it.`,
    rounds: view.curves.rounds,
    series,
  });
}

function regretChart({ curves, summary }) {
  const bounded = curves.regret_bound.some(Number.isFinite);
  const bound = { name: "bound", values: curves.regret_bound, colour: WRONG, look: "dashed" };
  const promise = Number.isFinite(summary.regret_bound)
    ? "Its theorem gives the bound."
    : "It has no bound here.";
  return lineChart({
    id: "regret",
    title: bounded ? "Regret against its bound" : "Regret",
    about: `How far ${summary.rule} trails the best expert. ${promise}`,
    rounds: curves.rounds,
    series: [
      { name: "regret", values: curves.regret, colour: OURS, look: "bold" },
      ...(bounded ? [bound] : []),
    ],
  });
}

// Most rules share out a weight of 1. Others, such as ridge, fit coefficients of any sign and size.
function weightsAreShares({ weights, other_weights }) {
  const all = [...weights.map(([, values]) => values), ...(other_weights ? [other_weights] : [])];
  if (!all.length) return true;
  const sums = all[0].map((_, i) => all.reduce((sum, values) => sum + values[i], 0));
  // Earlier sums fall short by the share of experts that have since retired.
  return Math.min(...all.flat()) >= 0 && Math.max(...sums) < 1.001 && sums.at(-1) > 0.999;
}

function weightsChart({ curves, expert_count }) {
  const shares = weightsAreShares(curves);
  const others = curves.other_weights;
  // Stacked on a crowd that holds nearly all the weight, the leaders would be too thin to see.
  const crowded = shares && others && others.reduce((sum, weight) => sum + weight) > 0.7 * others.length;
  const stacked = shares && !crowded;
  const look = stacked ? "area" : "line";
  const series = curves.weights.map(([name, values]) => ({ name, values, colour: colourOf(name), look }));
  if (others && !crowded) {
    const name = counted(expert_count - series.length, "other");
    series.push({ name, values: others, colour: stacked ? OTHERS : PLAIN, look });
  }
  const rest = crowded
    ? ` The other ${whole(expert_count - series.length)} hold ${share(others.at(-1))} together.`
    : "";
  const about = shares
    ? `Each expert's share, were all of them awake.${rest}`
    : "These are coefficients: they may be negative, and need not sum to 1.";
  const draw = stacked ? stackedChart : lineChart;
  return draw({ id: "weights", title: "Weights", about, rounds: curves.rounds, series, percent: shares });
}

function predictionsChart({ curves, summary }) {
  const fitting = Math.floor((plotWidths.get("predictions") || Infinity) / PIXELS_A_ROUND);
  const kept = Math.min(curves.recent_outcomes.length, fitting);
  const choice = summary.rounds > kept;
  const sampled = choice && predictionsShown.sampled;
  const button = (label, value) =>
    html(
      "button",
      { "aria-pressed": `${sampled === value}`, onclick: () => change(predictionsShown, { sampled: value }) },
      label,
    );
  const [predictions, outcomes] = sampled
    ? [curves.predictions, curves.outcomes]
    : [curves.recent_predictions.slice(-kept), curves.recent_outcomes.slice(-kept)];
  const span = choice ? `The last ${counted(kept, "round")}.` : "Every round.";
  const spec = {
    id: "predictions",
    title: "Predictions against outcomes",
    about: sampled ? `A sample of ${counted(outcomes.length, "round")}, from first to last.` : span,
    aside: choice && html("div", { class: "switch" }, button("Latest", false), button("Whole run", true)),
    rounds: sampled ? curves.rounds : outcomes.map((_, i) => summary.rounds - kept + 1 + i),
    series: [
      { name: "prediction", values: predictions, colour: OURS, look: "line" },
      { name: "outcome", values: outcomes, colour: "var(--outcome)", look: "broad" },
    ],
  };
  return ["number", "probability", "quantiles"].includes(summary.kind)
    ? lineChart({ ...spec, withZero: false, format: (value) => figure(value, 5) })
    : labelChart(spec, curves.labels);
}

// A row for each label. The outcome shades a cell; the prediction is a dot, or a cross where it missed.
function labelChart({ series: [predicted, happened], ...spec }, labels) {
  const counts = new Map();
  for (const code of [...predicted.values, ...happened.values]) counts.set(code, (counts.get(code) ?? 0) + 1);
  const rows = [...counts.keys()]
    .filter((code) => code in labels)
    .sort((a, b) => counts.get(b) - counts.get(a))
    .slice(0, LABEL_ROWS)
    .sort((a, b) => byName(labels[a], labels[b]));
  const names = [...rows.map((code) => labels[code]), ...(counts.size > rows.length ? ["(others)"] : [])];
  const rowOf = (code) => (rows.includes(code) ? rows.indexOf(code) : rows.length);
  const { rounds } = spec;
  const marks = (x, y) => {
    const room = (x(rounds.at(-1) + 1) - x(rounds[0])) / rounds.length;
    const [half, r] = [Math.min(room * 0.44, 14), Math.min(Math.max(room * 0.28, 1.3), 3.5)];
    return rounds.map((round, i) => {
      const [cx, cy] = [x(round), y(rowOf(predicted.values[i]))];
      const cell = {
        x: cx - half,
        y: y(rowOf(happened.values[i])) - 11,
        width: 2 * half,
        height: 22,
        rx: 1.5,
      };
      const cross = `M${cx - r} ${cy - r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}`;
      const right = predicted.values[i] === happened.values[i];
      const mark = right
        ? svg("circle", { class: "hit", cx, cy, r })
        : svg("path", { class: "miss", d: cross });
      return [svg("rect", { class: "outcome", ...cell }), mark];
    });
  };
  return chart({
    ...spec,
    about: `${spec.about} A cross is a prediction that missed.`,
    series: [
      { ...predicted, look: "dot" },
      { ...happened, look: "area" },
    ],
    axis: categoryAxis(names),
    marks,
    padded: true,
    height: TOP + BOTTOM + 32 * names.length,
    format: (code) => labels[code] ?? "(one that nobody advised)",
  });
}
