// Single rounds: the worst, those that wait, and who said what in one of them.

const SPEAKERS_A_PAGE = 10,
  PARTS_SHOWN = 4;
const speakersShown = { offset: 0 };

const valueAt = ({ rounds, chart }, value) => (chart === "labels" ? labelOf(rounds.labels, value) : value);

// A round as the history has it, in the form in which the journal tells of one.
function roundAt(view, place) {
  const { ids, times, steps, numbers, predictions, outcomes, losses, baseline_losses, quantiles, said } =
    view.rounds;
  const advice = (value) =>
    said.parts.length
      ? Object.fromEntries(value.map((one, i) => [said.parts[i], one]))
      : valueAt(view, value);
  const start = said?.ends[place - 1] ?? 0;
  const speaker = (who, i) => [said.experts[who], advice(said.advice[start + i]), said.weights[start + i]];
  const published = quantiles.filter(([, values]) => values[place] !== null);
  return {
    id: ids[place] ?? `${numbers[place]}`,
    time: times?.[place],
    step: steps?.[place],
    curve: steps && keptCurve(view.rounds, ids[place]),
    prediction: valueAt(view, predictions[place]),
    outcome: valueAt(view, outcomes[place]),
    loss: losses[place],
    baseline_loss: baseline_losses[place],
    quantiles:
      published.length && Object.fromEntries(published.map(([level, values]) => [level, values[place]])),
    experts: said?.who.slice(start, said.ends[place]).map(speaker),
  };
}

// The steps of a curve that the history has kept.
function keptCurve({ ids, times, steps, predictions, outcomes, quantiles }, id) {
  const places = ids.flatMap((its, place) => (its === id ? [place] : [])).sort((a, b) => steps[a] - steps[b]);
  const own = (values) => places.map((place) => values[place]);
  return {
    names: places.map((place) => times?.[place] ?? steps[place] + 1),
    predictions: own(predictions),
    outcomes: own(outcomes),
    quantiles: quantiles.map(([level, values]) => [level, own(values)]),
  };
}

// Of many shares, the largest; of many quantiles, the middle and the ends.
function adviceText(value, number, areShares) {
  if (typeof value === "number") return number(value);
  if (value === null || typeof value !== "object") return shortened(`${value ?? "–"}`, 100);
  const all = Object.entries(value);
  if (areShares) all.sort((a, b) => b[1] - a[1]);
  const spread = !areShares && all.length > PARTS_SHOWN;
  const parts = spread ? [all[0], all[all.length >> 1], all.at(-1)] : all.slice(0, PARTS_SHOWN);
  return parts.map(([part, one]) => `${part}:\u00a0${adviceText(one, figure)}`).join(" · ");
}

function roundCard(view, told, missing) {
  const lookUp = html("input", {
    type: "search",
    placeholder: "Find a round by id",
    "aria-label": "Find a round by id",
    onchange: ({ target }) => chooseRound(target.value ? { id: target.value } : null),
  });
  if (!told) return card("round", "Round", lookUp, remark(missing));
  const experts = [...(told.experts ?? [])].sort((a, b) => Math.abs(b[2]) - Math.abs(a[2]));
  const number = telling([told.prediction, told.outcome, ...experts.map(([, advice]) => advice)], 5);
  const text = (value) => adviceText(value, number, view.chart === "labels");
  const facts = [
    [
      told.curve ? "Target" : "Time",
      told.time && instant(told.time) !== instant(told.id) && timeText(told.time),
    ],
    ["Step", told.curve && whole(told.step + 1)],
    ["Prediction", text(told.prediction) + (told.expert ? `, drawn from ${told.expert}` : "")],
    ["Outcome", told.outcome === null ? "none yet" : text(told.outcome)],
    ["Quantiles", told.quantiles && text(told.quantiles)],
    ["Correction", told.correction && `${figure(told.correction)}, added to the blend`],
    [
      "Loss",
      Number.isFinite(told.loss) && `${figure(told.loss)}; ${view.plain} ${figure(told.baseline_loss)}`,
    ],
    ["Predicted at", told.predicted_at && clockTime(told.predicted_at)],
    ["Outcome at", told.outcome_at && clockTime(told.outcome_at)],
  ].filter(([, value]) => value);
  const { rows, pages } = paged(experts, speakersShown, SPEAKERS_A_PAGE);
  const showWeight = view.weights_are_shares ? share : alignedLike(rows.map((row) => row[2]));
  const line = ([name, advice, weight]) =>
    html(
      "tr",
      {},
      html("td", {}, who(name, chartedColour(view, name))),
      html("td", { class: typeof advice !== "number" && "words" }, text(advice)),
      html("td", {}, showWeight(weight)),
    );
  return card(
    "round",
    `Round ${timeText(told.id)}`,
    lookUp,
    html(
      "dl",
      { class: "facts" },
      facts.map(([label, value]) => [html("dt", {}, label), html("dd", {}, value)]),
    ),
    rows.length && table(plainHeadings("Expert", "Advice", "Weight"), rows.map(line)),
    remark(!told.experts && missing),
    pages,
  );
}

const roundButton = (name, onclick, current) =>
  html("td", {}, html("button", { class: "link", onclick, "aria-current": current && "true" }, name));

function worstCard(view, scale) {
  const { worst, numbers, predictions, outcomes, losses } = view.rounds;
  const values = worst.flatMap((place) => [predictions[place], outcomes[place]]);
  const number = alignedLike(values);
  const showLoss = alignedLike(worst.map((place) => losses[place]));
  const cell = (value) =>
    html("td", { class: view.chart === "labels" && "words" }, adviceText(valueAt(view, value), number));
  const line = (place) =>
    html(
      "tr",
      {},
      roundButton(
        roundName(view.rounds, place),
        () => scale.reveal(place),
        numbers[place] === timeline.chosen?.number,
      ),
      cell(predictions[place]),
      cell(outcomes[place]),
      !view.counts_mistakes && html("td", {}, showLoss(losses[place])),
    );
  const headings = plainHeadings("Round", "Prediction", "Outcome", !view.counts_mistakes && "Loss");
  const title = view.counts_mistakes ? "Latest mistakes" : "Worst rounds";
  return card(
    "worst",
    title,
    null,
    worst.length ? table(headings, worst.map(line)) : remark("None is known."),
  );
}

// `waiting`: the newest open rounds, as the journal tells of them.
function waitingCard({ summary }, waiting) {
  const number = telling(
    waiting.map((told) => told.prediction),
    5,
  );
  const line = ({ id, prediction, predicted_at }) =>
    html(
      "tr",
      {},
      roundButton(timeText(id), () => chooseRound({ id }), id === timeline.chosen?.id),
      html(
        "td",
        {},
        Array.isArray(prediction) ? counted(prediction.length, "step") : adviceText(prediction, number),
      ),
      html("td", { class: "words" }, predicted_at && clockTime(predicted_at)),
    );
  return card(
    "waiting",
    "Waiting for an outcome",
    null,
    remark(summary.pending > waiting.length && "The newest are listed."),
    table(plainHeadings("Round", "Prediction", "Predicted at"), waiting.map(line)),
  );
}
