// The horizontal axis that a stream's charts share, with its range and cursor. It counts scored rounds,
// and is labelled with their times or ids.

const LATEST_ROUNDS = 100,
  FEWEST_IN_RANGE = 4;
// `range` is null for the whole run, "latest", or [from, to]. `chosen` is the round in the details: {id, number}.
const timeline = { range: null, cursor: null, chosen: null };
let onRoundChosen = redraw;

// The first place in an ascending list whose value is at least this one.
function placeOf(values, value) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

function nearest(values, value) {
  const after = Math.min(placeOf(values, value), values.length - 1);
  return after && value - values[after - 1] <= values[after] - value ? after - 1 : after;
}

function interpolated(from, to, value) {
  const after = clamp(placeOf(from, value), 1, from.length - 1);
  if (!(from[after] > from[after - 1])) return to[after];
  return linear(from[after - 1], from[after], to[after - 1], to[after])(value);
}

function roundName({ ids, times, steps, numbers }, place) {
  const [id, time] = [ids[place], times?.[place]];
  if (id === null) return `Scored round ${whole(numbers[place])}`;
  const name = Number.isFinite(instant(id)) ? timeText(id) : `Round ${id}`;
  if (steps && !time) return `${name} · step ${steps[place] + 1}`;
  return time && instant(time) !== instant(id) ? `${name} · ${timeText(time)}` : name;
}

// Times or whole-number ids, if the rounds are mostly in their order.
function stampsOf(rounds) {
  const ascending = (values) => {
    const back = values.filter((value, i) => value < values[i - 1]).length;
    let latest = -Infinity;
    const usable = values.every(Number.isFinite) && back <= values.length / 10 && values.at(-1) > values[0];
    return usable && values.map((value) => (latest = Math.max(latest, value)));
  };
  const times = ascending(
    (rounds.times ?? rounds.ids).map((text) => instant(text) || instant(text?.slice(0, 10))),
  );
  if (times) return { values: times, ticks: calendarTicks };
  const ids = ascending(rounds.ids.map((id) => (/^\d{1,15}$/.test(id) ? +id : NaN)));
  return { values: ids || (rounds.ids.includes(null) && rounds.numbers), ticks: wholeTicks };
}

function roundTicks(rounds, low, high, count) {
  const { numbers, ids } = rounds;
  const { values, ticks } = (rounds.stamps ??= stampsOf(rounds));
  if (values && values.length > 1) {
    const stamp = (number) => interpolated(numbers, values, clamp(number, numbers[0], numbers.at(-1)));
    const found = ticks(stamp(low), stamp(high), count);
    if (found.length) return found.map(([value, label]) => [interpolated(values, numbers, value), label]);
  }
  const places = wholeTicks(low, high, count).map(([number]) => nearest(numbers, number));
  return [...new Set(places)].map((place) => [
    numbers[place],
    shortened(ids[place] ?? `${numbers[place]}`, 19),
  ]);
}

function chooseRound(chosen) {
  timeline.chosen = chosen;
  speakersShown.offset = 0;
  onRoundChosen();
}

// A scale is what `chart` needs of its horizontal axis.
function timeScale({ rounds, totals }) {
  const { numbers, ids } = rounds;
  const [first, last] = [Math.min(totals.rounds[0], numbers[0]), totals.rounds.at(-1)];
  const latest = [Math.max(last - LATEST_ROUNDS + 1, first), last];
  const [low, high] = timeline.range === "latest" ? latest : (timeline.range ?? [first, last]);
  const cursor = timeline.cursor ?? timeline.chosen?.number ?? null;
  const within = (from, to) => {
    const span = Math.round(Math.max(to - from, FEWEST_IN_RANGE));
    const start = Math.round(clamp((from + to - span) / 2, first, last - span));
    return span >= last - first ? null : [start, start + span];
  };
  const choose = (place, range = timeline.range) => {
    Object.assign(timeline, { range, cursor: null });
    chooseRound({ id: ids[place], number: numbers[place] });
  };
  const around = (number, span) => within(number - span / 2, number + span / 2);
  const centre = cursor !== null && cursor >= low && cursor <= high ? cursor : (low + high) / 2;
  return {
    low,
    high,
    cursor,
    zoomed: low > first || high < last,
    hasLatest: latest[0] > first,
    ticks: (count) => roundTicks(rounds, low, high, count),
    name(number) {
      const place = nearest(numbers, number);
      if (numbers[place] === number) return roundName(rounds, place);
      return `Scored round ${whole(number)}${ids[place] === null ? "" : `, near ${timeText(ids[place])}`}`;
    },
    point: (number) =>
      change(timeline, { cursor: number === null ? null : numbers[nearest(numbers, number)] }),
    choose: (number) => choose(nearest(numbers, number)),
    reveal: (place) => choose(place, around(numbers[place], Math.min(high - low, 2 * LATEST_ROUNDS))),
    step(by) {
      const place = clamp(
        nearest(numbers, cursor ?? high) + (cursor === null ? 0 : by),
        0,
        numbers.length - 1,
      );
      const inSight = numbers[place] >= low && numbers[place] <= high;
      choose(place, inSight ? timeline.range : around(numbers[place], high - low));
    },
    zoomTo: (from, to) => change(timeline, { range: within(from, to) }),
    zoom: (factor) => change(timeline, { range: around(centre, (high - low) * factor) }),
    pan: (by) => change(timeline, { range: around((low + high + by * (high - low)) / 2, high - low) }),
  };
}

function rangeControls(scale) {
  const preset = (label, range) =>
    html(
      "button",
      { "aria-pressed": `${timeline.range === range}`, onclick: () => change(timeline, { range }) },
      label,
    );
  const button = (label, sign, onclick, disabled) =>
    html("button", { "aria-label": label, title: label, onclick, disabled }, sign);
  return html(
    "div",
    { id: "range" },
    html(
      "div",
      { class: "switch" },
      preset("Whole run", null),
      scale.hasLatest && preset("Latest", "latest"),
    ),
    html(
      "div",
      { class: "switch" },
      button("Earlier", "‹", () => scale.pan(-1), !scale.zoomed),
      button("Zoom out", "−", () => scale.zoom(2), !scale.zoomed),
      button("Zoom in", "+", () => scale.zoom(0.5)),
      button("Later", "›", () => scale.pan(1), !scale.zoomed),
    ),
    remark("Drag to zoom; click or tap for a round. Keys: ← → + − Esc."),
  );
}
