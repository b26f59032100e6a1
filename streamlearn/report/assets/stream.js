// One stream: its verdict, its totals, its charts and its experts.

const tile = (label, value, detail) =>
  html(
    "div",
    { class: value.length > 11 ? "tile wide" : "tile" },
    html("dt", {}, label),
    html("dd", {}, html("b", {}, value), html("span", {}, detail)),
  );

function tiles(view) {
  const { summary } = view;
  const each = (total) =>
    view.counts_mistakes
      ? `${share(total / summary.rounds)} of rounds`
      : `${figure(total / summary.rounds)} a round`;
  const asides = [
    [summary.pending, "pending"],
    [summary.unscored, "not scored"],
  ].filter(([count]) => count);
  const total = telling([summary.loss, summary.baseline_loss]);
  const bound = Number.isFinite(summary.regret_bound) ? `bound ${figure(summary.regret_bound)}` : "no bound";
  return html(
    "dl",
    { class: "tiles" },
    tile(
      "Rounds scored",
      whole(summary.rounds),
      asides.map(([n, what]) => `${whole(n)} ${what}`).join(", ") || "none pending",
    ),
    tile(`${capitalised(view.loss_word)}, ${summary.rule}`, total(summary.loss), each(summary.loss)),
    tile(capitalised(view.plain), total(summary.baseline_loss), each(summary.baseline_loss)),
    tile(view.draws ? "Regret, averaged over draws" : "Regret", figure(summary.regret), bound),
  );
}

// `heading` is null where the page has already given this stream's name and verdict.
// `told` is the round in the details, `missing` says why there may be none, and `waiting` lists open rounds.
function streamPanel(view, heading, { told, missing, waiting = [] }) {
  const { summary, rounds } = view;
  rounds?.weights.forEach(([name]) => colourOf(name)); // they get the palette's first colours, in their order
  const strangers = summary.unknown_outcomes;
  const slip = `No expert had ever advised the outcome of ${counted(strangers, "round")}. That is often a typing slip.`;
  const scale = rounds && timeScale(view);
  const overTime = [lossChart, differenceChart, regretChart, weightsChart];
  const cards = [
    scale && predictionsChart(view, scale),
    told?.curve && curveChart(told),
    scale && worstCard(view, scale),
    (rounds || told) && roundCard(view, told, missing),
    overTime.map((draw) => scale && draw(view, scale)),
    coverageChart(view),
    stepsChart(view),
    waiting.length && waitingCard(view, waiting),
  ];
  return html(
    "main",
    {},
    heading && html("header", { class: "stream" }, heading, html("p", { class: "verdict" }, view.verdict)),
    view.particulars.length && html("p", { class: "particulars" }, sentences(view.particulars)),
    summary.rounds > 0 && tiles(view),
    remark(
      !summary.rounds &&
        summary.pending &&
        `Waiting for the outcome of ${counted(summary.pending, "round")}.`,
    ),
    strangers && html("p", { class: "alert" }, slip),
    html("div", { class: "timed" }, scale && rangeControls(scale), html("div", { class: "charts" }, cards)),
    view.expert_count && expertsTable(view),
  );
}

const emptyPanel = (title, text) =>
  html("main", {}, html("section", { class: "card empty" }, html("h2", {}, title), remark(text)));
