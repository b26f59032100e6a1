// Lines, bands and stacks, however many points share a pixel.

const OURS = "var(--ink)",
  PLAIN = "var(--plain)",
  OTHERS = "var(--others)",
  OUTCOME = "var(--outcome)",
  ACCENT = "var(--accent)",
  WRONG = "var(--bad)";

// The runs of points that fall in one column, each as its position and a way to sum up their values.
function columns(at, x, pixels = 1) {
  const starts = at
    .map((_, i) => i)
    .filter((i) => Math.floor(x(at[i]) / pixels) !== Math.floor(x(at[i - 1]) / pixels));
  return starts.map((start, i) => ({
    x: x(at[start]),
    of(values, summed) {
      const known = values.slice(start, starts[i + 1]).filter(Number.isFinite);
      return known.length ? summed(known) : NaN;
    },
  }));
}

// Path data through [x, y] points, with a gap wherever one is missing. A point on its own is a dot.
function trail(points) {
  const step = ([x, y], i) => {
    const to = `${x.toFixed(1)} ${y.toFixed(1)}`;
    return Number.isFinite(points[i - 1]?.[1]) ? `L${to}` : `M${to}h0`;
  };
  return points.map((point, i) => (Number.isFinite(point[1]) ? step(point, i) : "")).join("");
}

function between(roof, floor) {
  const outline = [...roof, ...[...floor].reverse()].filter(([, y]) => Number.isFinite(y));
  return outline.length ? `${trail(outline)}Z` : "";
}

function line({ values, floor, colour, look }, at, x, y, place) {
  const across = columns(at, x);
  const edge = (of, summed) => across.map((column) => [column.x, y(column.of(of, summed))]);
  const [highs, lows] = [edge(values, highest), edge(floor ?? values, lowest)];
  // A crowded column is drawn from its lowest value to its highest, so that no extreme is lost.
  const points = highs.flatMap((high, i) => (high[1] === lows[i][1] ? [high] : [high, lows[i]]));
  const d = floor
    ? between(highs, lows)
    : look.endsWith("dot")
      ? points.map((one) => trail([one])).join("")
      : trail(points);
  const crowded = at.length > 1.5 * across.length;
  return svg(
    "g",
    { class: crowded ? `${look} crowded` : look, style: `color: ${colour}` },
    svg("path", { d }),
    !floor &&
      Number.isFinite(values[place]) &&
      svg("circle", { cx: x(at[place]), cy: y(values[place]), r: 3 }),
  );
}

// A series with a `floor` is a band. The first series lies on top, as it does in the legend.
function lineChart({ withZero = true, percent, ...all }) {
  const spec = inSight(all);
  const axis = valueAxis(
    spec.series.flatMap(({ values, floor }) => values.concat(floor ?? [])),
    withZero && !spec.scale.zoomed,
  );
  if (percent) {
    axis.labels = axis.ticks.map((tick) => (tick ? `${figure(100 * tick)}%` : "0"));
    spec.format = share;
  }
  const marks = (...scales) => spec.series.map((each) => line(each, spec.at, ...scales)).reverse();
  return chart({ ...spec, axis, marks });
}

function stackedChart(all) {
  const spec = inSight(all);
  const marks = (x, y) => {
    const [only, ...more] = columns(spec.at, x, 3);
    const across = more.length
      ? [only, ...more]
      : [-0.5, 0.5].map((by) => ({ ...only, x: x(spec.at[0] + by) }));
    const edge = (levels) => levels.map((level, i) => [across[i].x, y(level)]);
    let roof = across.map(() => 1);
    return spec.series.map(({ values, colour }) => {
      const floor = roof.map((level, i) => Math.max(level - across[i].of(values, mean), 0));
      const d = between(edge(roof), edge(floor));
      roof = floor;
      return svg("path", { class: "area", style: `color: ${colour}`, d });
    });
  };
  return chart({ ...spec, axis: SHARE_AXIS, marks, format: share });
}
