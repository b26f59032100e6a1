// The chart of predictions against outcomes.

const LABEL_ROWS = 8,
  PIXELS_A_LABEL = 5;

// Quantiles in pairs from the inside out, as [level, values]; a level with no partner is a line.
function bands(quantiles) {
  const inner = quantiles.slice(1, -1);
  if (quantiles.length < 2)
    return quantiles.map(([level, values]) => ({
      name: `quantile ${level}`,
      values,
      colour: ACCENT,
      look: "dashed",
    }));
  const [[low, floor], [high, values]] = [quantiles[0], quantiles.at(-1)];
  const band = { name: `quantiles ${low} to ${high}`, values, floor, colour: ACCENT, look: "band" };
  return [...(inner.length > 1 ? bands(inner) : []), band];
}

const forecastSeries = (predictions, outcomes, quantiles, look = "broad") => [
  { name: "prediction", values: predictions, colour: OURS, look: "line" },
  { name: "outcome", values: outcomes, colour: OUTCOME, look },
  ...bands(quantiles),
];

// A line through a sample would invent a rhythm. So each even stretch gets its range, and its two ends as dots.
function envelope(spec) {
  const {
    at,
    series: [predicted, happened],
    scale,
  } = spec;
  const stretch = 2 ** Math.ceil(Math.log2(highest(at.map((number, i) => number - (at[i - 1] ?? number)))));
  const stretches = new Map();
  at.forEach((number, i) => {
    const [low, high] = stretches.get(Math.floor(number / stretch)) ?? [i, i];
    const outcome = happened.values[i];
    stretches.set(Math.floor(number / stretch), [
      outcome < happened.values[low] ? i : low,
      outcome > happened.values[high] ? i : high,
    ]);
  });
  const ends = at.map((number) => stretches.get(Math.floor(number / stretch)));
  const [floor, values] = [0, 1].map((end) => ends.map((pair) => happened.values[pair[end]]));
  const range = { name: `outcomes of ${whole(stretch)} rounds`, values, floor, colour: ACCENT, look: "band" };
  const series = [{ ...predicted, look: "dot" }, { ...happened, look: "broad dot" }, range];
  return keeping(
    { ...spec, series },
    (i) => ends[i].includes(i) || [scale.cursor, scale.high].includes(at[i]),
  );
}

function predictionsChart({ rounds, chart: drawing }, scale) {
  const { numbers, predictions, outcomes, quantiles } = rounds;
  const series = forecastSeries(predictions, outcomes, quantiles, drawing === "dots" ? "broad dot" : "broad");
  let spec = inSight({
    id: "predictions",
    title: "Predictions against outcomes",
    scale,
    at: numbers,
    series,
  });
  const span = spec.at.at(-1) - spec.at[0] + 1;
  // The oldest stores kept rounds without ids, and not for being extreme.
  const hasExtremes = drawing === "line" && rounds.ids[nearest(numbers, spec.at[0])] !== null;
  if (hasExtremes && spec.at.length < 0.8 * span) spec = envelope(spec);
  if (drawing === "labels") {
    const [{ at }, every] = [spec, Math.ceil((span * PIXELS_A_LABEL) / plotWidth(spec.id))];
    const part = (i) => Math.floor(at[i] / every);
    spec = keeping(spec, (i) => part(i) !== part(i + 1) || at[i] === scale.cursor);
  }
  const extremes = hasExtremes ? ", with the lowest and highest outcome of each stretch" : "";
  const about = spec.at.length < span ? `A sample of ${counted(span, "round")}${extremes}.` : "Every round.";
  if (drawing === "labels") return labelChart({ ...spec, about }, rounds.labels);
  return lineChart({ ...spec, about, withZero: false, height: 260 });
}

const labelOf = (labels, code) => labels[code] ?? "(one that nobody advised)";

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
  const rounds = spec.at;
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
    format: (code) => labelOf(labels, code),
  });
}
