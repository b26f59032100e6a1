// Scales and ticks, for values of any size.

const linear = (from, to, start, end) => (value) => start + ((value - from) / (to - from)) * (end - start);

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * (1 - 1e-9));
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step);
}

// One unit for the whole axis, and as many digits as tell its ticks apart.
function tickLabels(ticks, step) {
  const largest = Math.max(...ticks.map(Math.abs), step);
  const digits = Math.floor(Math.log10(largest) + 1e-9) - Math.floor(Math.log10(step) + 1e-9) + 1;
  const units = [
    [1e9, "G"],
    [1e6, "M"],
    [1e3, "k"],
  ];
  const [unit, suffix] = units.find(([size]) => largest >= size && step >= size / 10 && largest >= 1e4) ?? [
    1,
    "",
  ];
  return ticks.map((tick) => {
    if (tick === 0) return "0";
    if (largest >= 1e12 || largest < 1e-3) return scientific(tick, digits);
    return figure(tick / unit, digits + 1) + suffix;
  });
}

function valueAxis(values, withZero) {
  const finite = values.filter(Number.isFinite);
  if (withZero || !finite.length) finite.push(0);
  let [low, high] = [lowest(finite), highest(finite)];
  const size = Math.max(Math.abs(low), Math.abs(high));
  if (size < 1e-290) [low, high] = [0, 1];
  else if (high - low <= size * 1e-12) [low, high] = [low - size / 10, high + size / 10];
  const step = roundStep((high - low) / 6.5);
  const slack = (high - low) / 25;
  [low, high] = [low === 0 ? 0 : low - slack, high + slack];
  const ticks = multiples(step, low, high);
  return { low, high, ticks, labels: tickLabels(ticks, step) };
}

const SHARE_AXIS = {
  low: 0,
  high: 1,
  ticks: [0, 0.25, 0.5, 0.75, 1],
  labels: ["0", "25%", "50%", "75%", "100%"],
};

function categoryAxis(names) {
  const labels = names.map((name) => shortened(name, 15));
  return { low: names.length - 0.5, high: -0.5, ticks: names.map((_, place) => place), labels };
}

// Ticks across are [value, label], about `count` of them.
function wholeTicks(low, high, count) {
  const step = Math.max(roundStep((high - low) / count || 1), 1);
  const ticks = multiples(step, low, high);
  const labels = tickLabels(ticks, step);
  return ticks.map((tick, i) => [tick, labels[i]]);
}

const MINUTE = 60e3,
  HOUR = 60 * MINUTE,
  DAY = 24 * HOUR,
  MONTH = 30.44 * DAY;
const CLOCK_STEPS = [
  ...[1e3, 5e3, 15e3],
  ...[1, 5, 15, 30].map((minutes) => minutes * MINUTE),
  ...[1, 3, 6, 12].map((hours) => hours * HOUR),
  ...[1, 2, 4, 7, 14].map((days) => days * DAY),
];

function calendarTicks(low, high, count) {
  const rough = (high - low) / count;
  const step = CLOCK_STEPS.find((each) => each >= rough);
  const written = (time, parts) => [
    time,
    new Date(time).toLocaleString("en-GB", { timeZone: "UTC", ...parts }),
  ];
  if (step) {
    const clock = { timeStyle: step < MINUTE ? "medium" : "short" };
    return multiples(step, low, high).map((time) =>
      written(time, time % DAY ? clock : { day: "numeric", month: "short" }),
    );
  }
  const months =
    [1, 2, 3, 6].find((each) => each * MONTH >= rough) ?? 12 * Math.ceil(roundStep(rough / MONTH / 12));
  return multiples(months, low / MONTH - 1, high / MONTH + 1)
    .map((month) => Date.UTC(1970, month))
    .filter((time) => time >= low && time <= high)
    .map((time) => written(time, { year: "numeric", month: months < 12 ? "short" : undefined }));
}
