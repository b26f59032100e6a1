// The chart of weights, and the experts' colours.

const PALETTE = "#3b76d6 #f0922b #2aa889 #a469d8 #e66a9f #7cb342 #45b8dc #d9b91f #a9714b #5560a8".split(" ");
const GOLDEN_ANGLE = 137.5;
const colours = new Map();

// A name keeps the colour that it was first given, in every chart and stream of the page.
function colourOf(expert) {
  const turn = colours.size;
  const fresh =
    PALETTE[turn] ?? `oklch(${[0.72, 0.56, 0.8, 0.64][turn % 4]} 0.13 ${(turn * GOLDEN_ANGLE) % 360})`;
  if (!colours.has(expert)) colours.set(expert, fresh);
  return colours.get(expert);
}

const chartedColour = ({ rounds, best }, expert) =>
  expert === best?.[0] || rounds?.weights.some(([name]) => name === expert) ? colourOf(expert) : OTHERS;

function weightsChart({ rounds, expert_count, weights_are_shares: shares }, scale) {
  const known = (i) => rounds.weights.every(([, values]) => values[i] !== null);
  const others = rounds.other_weights;
  // Stacked on a crowd that holds nearly all the weight, the leaders would be too thin to see.
  const crowded = shares && others && mean(others) > 0.7;
  const stacked = shares && !crowded;
  // Lines that fall to zero at every sleep would be a thicket.
  const sleepy = !stacked && mean(rounds.weights.map(([, values]) => mean(values.map((one) => +!one)))) > 0.5;
  const look = stacked ? "area" : sleepy ? "dot" : "line";
  const drawable = (values) => (sleepy ? values.map((weight) => weight || NaN) : values);
  const series = rounds.weights.map(([name, its]) => ({
    name,
    values: drawable(its),
    colour: colourOf(name),
    look,
  }));
  const rest = expert_count - series.length;
  if (others && !crowded)
    series.push({ name: counted(rest, "other"), values: others, colour: stacked ? OTHERS : PLAIN, look });
  const about = [
    "Those that made each prediction; a sleeper has none.",
    !shares && "They are coefficients: they may be negative, and need not sum to 1.",
    crowded && `The other ${whole(rest)} hold ${share(mean(others))} together, on average.`,
  ];
  const spec = {
    id: "weights",
    title: "Weights",
    about: sentences(about),
    scale,
    at: rounds.numbers,
    series,
  };
  const drawn = keeping({ ...spec, percent: shares }, known);
  return drawn.at.length && (stacked ? stackedChart : lineChart)(drawn);
}
