// One chart over rounds. Its legend doubles as the read-out: the latest values, or those under the pointer.

const pointer = { chart: null, round: null };
const TOP = 8,
  BOTTOM = 22,
  RIGHT = 6;
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `11.5px ${getComputedStyle(document.body).fontFamily}`;
const textWidth = (text) => ruler.measureText(text).width;

const nearest = (rounds, round) =>
  rounds.reduce((best, each, i) => (Math.abs(each - round) < Math.abs(rounds[best] - round) ? i : best), 0);

// `series`: {name, values, colour, look}. `marks(x, y, place)` draws them; `place` is the point being read.
function chart({
  id,
  title,
  about,
  aside,
  rounds,
  series,
  axis,
  marks,
  format = figure,
  height = 220,
  padded,
}) {
  const width = plotWidths.get(id) || 400;
  const left = 9 + Math.ceil(Math.max(...["100%", ...axis.labels].map(textWidth)));
  const across = roundAxis(rounds, width - left - RIGHT, padded);
  const x = linear(across.low, across.high, left, width - RIGHT);
  const y = linear(axis.low, axis.high, height - BOTTOM, TOP);
  const pointed = pointer.chart === id;
  const place = pointed ? nearest(rounds, pointer.round) : rounds.length - 1;

  const point = (event) => {
    const at = event.clientX - event.currentTarget.getBoundingClientRect().left;
    change(pointer, { chart: id, round: linear(left, width - RIGHT, across.low, across.high)(at) });
  };
  const leave = (event) => event.pointerType === "mouse" && change(pointer, { chart: null });
  const grid = axis.ticks.map((tick, i) => [
    svg("line", { class: "grid", x1: left, x2: width - RIGHT, y1: y(tick), y2: y(tick) }),
    svg("text", { class: "up", x: left - 8, y: y(tick) + 4 }, axis.labels[i]),
  ]);
  const roundLabels = across.ticks.map((tick, i) => {
    const centre = Math.min(x(tick), width - textWidth(across.labels[i]) / 2);
    return svg("text", { class: "across", x: centre, y: height - 4 }, across.labels[i]);
  });
  const cursor = {
    class: "cursor",
    x1: x(rounds[place]),
    x2: x(rounds[place]),
    y1: TOP,
    y2: height - BOTTOM,
  };
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title}. ${about}` },
    svg("g", {}, grid, roundLabels),
    svg("g", { class: "marks" }, marks(x, y, place)),
    pointed && svg("line", cursor),
  );
  const handlers = { onpointermove: point, onpointerdown: point, onpointerleave: leave };
  return card(
    id,
    title,
    aside,
    remark(about),
    html("div", { class: "plot", "data-plot": id, ...handlers }, picture),
    legend(series, rounds[place], (each) => format(each.values[place])),
  );
}

const swatch = (colour, look = "area") => html("i", { class: `swatch ${look}`, style: `color: ${colour}` });

function legend(series, round, read) {
  const entry = (each) => [
    swatch(each.colour, each.look),
    html("span", { class: "name", title: each.name }, each.name),
    html("b", {}, read(each)),
  ];
  const entries = series.map((each) => html("li", {}, entry(each)));
  const caption = html("p", { class: "round" }, `Scored round ${whole(round)}`);
  return html("footer", {}, caption, html("ul", { class: "legend" }, entries));
}

// Path data, with a gap wherever a value is missing.
function trail(rounds, values, x, y) {
  const step = (value, i) =>
    `${Number.isFinite(values[i - 1]) ? "L" : "M"}${x(rounds[i]).toFixed(1)} ${y(value).toFixed(1)}`;
  return values.map((value, i) => (Number.isFinite(value) ? step(value, i) : "")).join("");
}

function lineChart({ withZero = true, percent, ...spec }) {
  const { rounds, series } = spec;
  const line =
    (x, y, place) =>
    ({ values, colour, look }) =>
      svg(
        "g",
        { class: look, style: `color: ${colour}` },
        svg("path", { d: trail(rounds, values, x, y) }),
        Number.isFinite(values[place]) && svg("circle", { cx: x(rounds[place]), cy: y(values[place]), r: 3 }),
      );
  const axis = valueAxis(
    series.flatMap((each) => each.values),
    withZero,
  );
  if (percent) {
    axis.labels = axis.ticks.map((tick) => (tick ? `${figure(100 * tick)}%` : "0"));
    spec.format = share;
  }
  return chart({ ...spec, axis, marks: (...scales) => series.map(line(...scales)).reverse() });
}

// The first series lies on top, as it does in the legend.
function stackedChart(spec) {
  const lone = spec.rounds.length === 1;
  const rounds = lone ? [spec.rounds[0] - 0.5, spec.rounds[0] + 0.5] : spec.rounds;
  const marks = (x, y) => {
    let roof = rounds.map(() => 1);
    return spec.series.map(({ values, colour }) => {
      const floor = roof.map((level, i) => Math.max(level - values[lone ? 0 : i], 0));
      const back = trail([...rounds].reverse(), [...floor].reverse(), x, y).replace("M", "L");
      const d = `${trail(rounds, roof, x, y)}${back}Z`;
      roof = floor;
      return svg("path", { class: "area", style: `color: ${colour}`, d });
    });
  };
  return chart({ ...spec, axis: SHARE_AXIS, marks, format: share });
}
