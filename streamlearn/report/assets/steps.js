// Charts whose horizontal axis is a list of names: the levels of quantiles, or the steps of a curve.

const stepCursor = { chart: null, place: null };

function stepChart(names, caption, spec) {
  const last = names.length - 1;
  const cursor = stepCursor.chart === spec.id ? stepCursor.place : null;
  const point = (place) =>
    change(stepCursor, { chart: spec.id, place: place === null ? null : clamp(Math.round(place), 0, last) });
  const scale = {
    low: 0,
    high: last,
    cursor,
    ticks: (count) => wholeTicks(0, last, 1.5 * count).map(([place]) => [place, shortened(names[place], 24)]),
    name: caption,
    point,
    step: (by) => point((cursor ?? last) + by),
  };
  return lineChart({ ...spec, scale, at: names.map((_, place) => place) });
}

function coverageChart({ summary }) {
  if (!summary.coverage) return null;
  const [levels, shares] = [Object.keys(summary.coverage), Object.values(summary.coverage)];
  const inside = `${share(shares.at(-1) - shares[0])} of outcomes fell between the outermost quantiles`;
  return stepChart(levels, (place) => `Level ${levels[place]}`, {
    id: "coverage",
    title: "Coverage",
    about: sentences([
      "The share of outcomes at or below each quantile should equal its level.",
      levels.length > 1 && `${inside}, where ${share(levels.at(-1) - levels[0])} should.`,
    ]),
    percent: true,
    series: [
      { name: "at or below", values: shares, colour: OURS, look: "bold" },
      { name: "level", values: levels.map(Number), colour: PLAIN, look: "dashed" },
    ],
  });
}

function stepsChart({ summary, plain, loss_word }) {
  if (!summary.steps?.length) return null;
  const means = (name) => summary.steps.map((step) => (step.rounds ? step[name] / step.rounds : null));
  const caption = (place) => `Step ${place + 1}, scored ${counted(summary.steps[place].rounds, "time")}`;
  return stepChart(
    summary.steps.map((_, place) => `${place + 1}`),
    caption,
    {
      id: "steps",
      title: "Loss by step",
      about: `The mean ${loss_word} at each place in a curve.`,
      series: [
        { name: summary.rule, values: means("loss"), colour: OURS, look: "bold" },
        { name: plain, values: means("baseline_loss"), colour: PLAIN, look: "dashed" },
      ],
    },
  );
}

// `curve`: {names, predictions, outcomes, quantiles}, of the round in the details.
function curveChart({ id, curve }) {
  const { predictions, outcomes, quantiles } = curve;
  const names = curve.names.map((name) => timeText(`${name}`));
  const ahead = outcomes.filter((outcome) => outcome === null).length;
  return stepChart(names, (place) => `At ${names[place]}`, {
    id: "curve",
    title: `Curve of round ${timeText(id)}`,
    about: `${counted(names.length, "step")}${ahead ? `, ${whole(ahead)} of them without an outcome yet` : ""}.`,
    withZero: false,
    series: forecastSeries(predictions, outcomes, quantiles),
  });
}
