// One chart. Its legend doubles as the read-out: the last values in sight, or those at the cursor.

const TOP = 8,
  BOTTOM = 22,
  RIGHT = 6,
  LEAST_DRAG = 8,
  PIXELS_A_TICK = 85;
const drag = { from: null, to: null };
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `11.5px ${getComputedStyle(document.body).fontFamily}`;
const textWidth = (text) => ruler.measureText(text).width;
const plotWidth = (id) => plotWidths.get(id) || 400;

// The places that pass a test. `at` holds each one's position on the scale.
function keeping({ at, series, ...spec }, test) {
  const places = at.map((_, i) => i).filter(test);
  const kept = (values) => values && places.map((place) => values[place]);
  const its = series.map((each) => ({ ...each, values: kept(each.values), floor: kept(each.floor) }));
  return { ...spec, at: kept(at), series: its };
}

// Those in the scale's range, and one beyond each end where a line must run on to it.
function inSight(spec) {
  const { at, scale } = spec;
  return keeping(spec, (i) => !(at[i + 1] <= scale.low) && !(at[i - 1] >= scale.high));
}

function gestures(scale, position) {
  const under = (event) => position(event.clientX - event.currentTarget.getBoundingClientRect().left);
  const far = () => Math.abs(drag.to - drag.from) > position(LEAST_DRAG) - position(0);
  const keys = {
    ArrowLeft: ({ shiftKey }) => (shiftKey ? scale.pan?.(-1) : scale.step(-1)),
    ArrowRight: ({ shiftKey }) => (shiftKey ? scale.pan?.(1) : scale.step(1)),
    "+": () => scale.zoom?.(0.5),
    "=": () => scale.zoom?.(0.5),
    "-": () => scale.zoom?.(2),
    Escape: () => scale.zoomTo?.(0, Number.MAX_SAFE_INTEGER),
  };
  return {
    onpointerdown(event) {
      if (!scale.zoomTo || event.button) return scale.point(under(event));
      event.currentTarget.setPointerCapture(event.pointerId);
      Object.assign(drag, { from: under(event), to: under(event) });
    },
    onpointermove(event) {
      if (drag.from !== null) drag.to = clamp(under(event), scale.low, scale.high);
      scale.point(under(event));
    },
    onpointerup() {
      if (drag.from === null) return;
      const [ends, zooms] = [[drag.from, drag.to].sort((a, b) => a - b), far()];
      drag.from = null;
      if (zooms) scale.zoomTo(...ends);
      else scale.choose(ends[0]);
    },
    onpointercancel: () => change(drag, { from: null }),
    onpointerleave: (event) => (event.pointerType === "mouse" || scale.zoomTo) && scale.point(null),
    onkeydown(event) {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key](event);
    },
  };
}

// Those that would run into the one before are left out.
function acrossLabels(ticks, x, width) {
  let taken = -Infinity;
  return ticks.map(([tick, label]) => {
    const half = textWidth(label) / 2;
    const centre = clamp(x(tick), half, width - half);
    if (centre - half < taken + 10 || x(tick) > width) return null;
    taken = centre + half;
    return svg("text", { class: "across", x: centre }, label);
  });
}

// `series`: {name, values, colour, look}. `marks(x, y, place)` draws them; `place` is the point being read.
function chart({ id, title, about, scale, at, series, axis, marks, format, height = 220, padded }) {
  const width = plotWidth(id);
  const left = 9 + Math.ceil(Math.max(...["100%", ...axis.labels].map(textWidth)));
  const pad = padded || scale.low === scale.high ? 0.5 : 0;
  const [ends, edges] = [
    [scale.low - pad, scale.high + pad],
    [left, width - RIGHT],
  ];
  const [x, y] = [linear(...ends, ...edges), linear(axis.low, axis.high, height - BOTTOM, TOP)];
  const pointed = scale.cursor !== null && scale.cursor >= scale.low && scale.cursor <= scale.high;
  const place = nearest(at, pointed ? scale.cursor : scale.high);
  const grid = axis.ticks.map((tick, i) => [
    svg("line", { class: "grid", x1: left, x2: width - RIGHT, y1: y(tick), y2: y(tick) }),
    svg("text", { class: "up", x: left - 8, y: y(tick) + 4 }, axis.labels[i]),
  ]);
  const ticks = scale.ticks(Math.max((width - left) / PIXELS_A_TICK, 3));
  const stripe = (look, from, to) =>
    svg("rect", {
      class: look,
      x: Math.min(from, to),
      width: Math.abs(to - from),
      y: TOP,
      height: height - TOP - BOTTOM,
    });
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title}. ${about}` },
    svg("clipPath", { id: `${id}-frame` }, svg("rect", { x: left - 4, width: width - left + 4, height })),
    svg("g", {}, grid),
    svg("g", { transform: `translate(0 ${height - 4})` }, acrossLabels(ticks, x, width)),
    svg("g", { class: "marks", "clip-path": `url(#${id}-frame)` }, marks(x, y, place)),
    pointed && stripe("cursor", x(scale.cursor) - 0.5, x(scale.cursor) + 0.5),
    scale.zoomTo && drag.from !== null && stripe("dragged", x(drag.from), x(drag.to)),
  );
  const read = format ?? telling(series.flatMap((each) => [each.values[place], each.floor?.[place]]));
  const reading = ({ values, floor }) => (floor ? `${read(floor[place])} to ` : "") + read(values[place]);
  const handlers = gestures(scale, linear(...edges, ...ends));
  return card(
    id,
    title,
    null,
    remark(about),
    html("div", { class: "plot", "data-plot": id, tabindex: 0, ...handlers }, picture),
    legend(series, scale.name(at[place]), reading),
  );
}

const swatch = (colour, look = "area") => html("i", { class: `swatch ${look}`, style: `color: ${colour}` });

function legend(series, caption, read) {
  const entry = (each) =>
    html(
      "li",
      {},
      swatch(each.colour, each.look),
      html("span", { class: "name" }, each.name),
      html("b", {}, read(each)),
    );
  return html(
    "footer",
    {},
    html("p", { class: "round" }, caption),
    html("ul", { class: "legend" }, series.map(entry)),
  );
}
