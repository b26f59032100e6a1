// One stream: its verdict, its totals, its charts and its experts.

const tile = (label, value, detail) =>
  html(
    "div",
    { class: "tile" },
    html("dt", { title: label }, label),
    html("dd", {}, html("b", {}, value), html("span", {}, detail)),
  );

function tiles(view) {
  const { summary } = view;
  const each = (total) =>
    summary.kind === "label"
      ? `${share(total / summary.rounds)} of rounds`
      : `${figure(total / summary.rounds)} a round`;
  const asides = [
    [summary.pending, "pending"],
    [summary.unscored, "not scored"],
  ].filter(([count]) => count);
  const bound = Number.isFinite(summary.regret_bound) ? `bound ${figure(summary.regret_bound)}` : "no bound";
  return html(
    "dl",
    { class: "tiles" },
    tile(
      "Rounds scored",
      whole(summary.rounds),
      asides.map(([n, what]) => `${whole(n)} ${what}`).join(", ") || "none pending",
    ),
    tile(`${capitalised(lossWord(view))}, ${summary.rule}`, figure(summary.loss), each(summary.loss)),
    tile(capitalised(view.plain), figure(summary.baseline_loss), each(summary.baseline_loss)),
    tile("Regret", figure(summary.regret), bound),
  );
}

// `heading` is null where the page has already given this stream's name and verdict.
function streamPanel(view, heading) {
  const { summary, curves } = view;
  curves?.weights.forEach(([name]) => colourOf(name)); // they get the palette's first colours, in their order
  const strangers = summary.unknown_outcomes;
  const charts = [lossChart, differenceChart, regretChart, weightsChart, predictionsChart];
  return html(
    "main",
    {},
    heading && html("header", { class: "stream" }, heading, html("p", { class: "verdict" }, view.verdict)),
    summary.rounds > 0 && tiles(view),
    remark(
      !summary.rounds &&
        summary.pending &&
        `Waiting for the outcome of ${counted(summary.pending, "round")}.`,
    ),
    strangers &&
      html(
        "p",
        { class: "alert" },
        `No expert had ever advised the outcome of ${counted(strangers, "round")}. That is often a typing slip.`,
      ),
    curves &&
      html(
        "div",
        { class: "charts" },
        charts.map((draw) => draw(view)),
      ),
    view.experts.length && expertsTable(view),
  );
}

const emptyPanel = (title, text) =>
  html("main", {}, html("section", { class: "card empty" }, html("h2", {}, title), remark(text)));
