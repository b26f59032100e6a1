// The charts of a stream's running totals.

function contenders(view) {
  const { totals, summary, best } = view;
  return [
    { name: summary.rule, values: totals.loss, colour: OURS, look: "bold" },
    view.draws && { name: "averaged over draws", values: totals.expected_loss, colour: OURS, look: "dotted" },
    { name: view.plain, values: totals.baseline_loss, colour: PLAIN, look: "dashed" },
    best && {
      name: `best expert: ${best[0]}`,
      values: totals.best_loss,
      colour: colourOf(best[0]),
      look: "line",
    },
  ].filter(Boolean);
}

function lossChart(view, scale) {
  const slept = view.best && view.best[1].rounds < view.summary.rounds;
  return lineChart({
    id: "loss",
    title: `Cumulative ${view.loss_word}`,
    about: `Lower is better.${slept ? " Where the best expert slept, it is given the rule's loss." : ""}`,
    scale,
    at: view.totals.rounds,
    series: contenders(view),
  });
}

function differenceChart(view, scale) {
  const plain = view.totals.baseline_loss;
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
    scale,
    at: view.totals.rounds,
    series,
  });
}

function regretChart({ totals, summary, draws }, scale) {
  const bounded = totals.regret_bound.some(Number.isFinite);
  const bound = { name: "bound", values: totals.regret_bound, colour: WRONG, look: "dashed" };
  const promise = Number.isFinite(summary.regret_bound)
    ? "Its theorem gives the bound."
    : "It has no bound here.";
  return lineChart({
    id: "regret",
    title: bounded ? "Regret against its bound" : "Regret",
    about: `The most that ${summary.rule} trails any expert${draws ? ", averaged over the draws" : ""}. ${promise}`,
    scale,
    at: totals.rounds,
    series: [
      { name: "regret", values: totals.regret, colour: OURS, look: "bold" },
      ...(bounded ? [bound] : []),
    ],
  });
}
