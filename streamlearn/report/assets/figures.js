// Numbers, times and names as people read them.

const MOST_DIGITS = 8;
const clamp = (value, low, high) => Math.max(Math.min(value, high), low);
const lowest = (values) => values.reduce((a, b) => Math.min(a, b));
const highest = (values) => values.reduce((a, b) => Math.max(a, b));
const mean = (values) => values.reduce((a, b) => a + b, 0) / values.length;

const minus = (text) => text.replace(/^-/, "−");
const whole = (value) => minus(Math.round(value).toLocaleString("en-US"));
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const scientific = (value, digits) => minus(value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e"));

function figure(value, digits = 4) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size >= 1e12 || size < 1e-4) return scientific(value, digits);
  if (size >= 10 ** (digits - 1)) return whole(value);
  return minus(value.toLocaleString("en-US", { maximumSignificantDigits: digits }));
}

// Of the formats that `withDigits` gives, the shortest that tells these values apart.
function distinct(values, withDigits, digits) {
  const different = [
    ...new Set(values.filter(Number.isFinite).map((value) => +value.toPrecision(MOST_DIGITS))),
  ];
  const blurs = (format) => new Set(different.map((value) => format(value))).size < different.length;
  while (digits < MOST_DIGITS && blurs(withDigits(digits))) digits++;
  return withDigits(digits);
}

const telling = (values, digits = 4) => distinct(values, (most) => (value) => figure(value, most), digits);

// A format for a column. Its decimal points line up, placed for the typical value and not the largest.
function alignedLike(values, least = 4) {
  const sizes = values
    .filter((value) => value && Number.isFinite(value))
    .map(Math.abs)
    .sort((a, b) => a - b);
  const typical = sizes[(sizes.length - 1) >> 1] ?? 1;
  if (typical >= 1e9 || typical < 1e-3) return telling(values, least);
  const withDigits = (digits) => {
    const decimals = Math.max(digits - 1 - Math.floor(Math.log10(typical)), 0);
    const options = {
      minimumFractionDigits: decimals,
      maximumFractionDigits: decimals,
      signDisplay: "negative",
    };
    return (value) =>
      Number.isFinite(value) && Math.abs(value) < 1e9
        ? minus(value.toLocaleString("en-US", options))
        : figure(value);
  };
  return distinct(values, withDigits, least);
}

function share(fraction) {
  const decimals = fraction >= 5e-5 && fraction < 0.01 ? 2 : 1;
  return Number.isFinite(fraction) ? `${(100 * fraction).toFixed(decimals)}%` : "–";
}

// How our loss stands to another: "−12%" in the colour of good news.
function margin(ours, theirs) {
  const known = Number.isFinite(ours) && Number.isFinite(theirs);
  if (!known || Math.abs(ours - theirs) <= 1e-9 * theirs)
    return html("span", { class: "margin" }, known ? "same" : "–");
  const ratio = ours / theirs;
  const percent = 100 * Math.abs(ratio - 1);
  let text = `${ours < theirs ? "−" : "+"}${percent.toFixed(percent < 10 ? 1 : 0)}%`;
  if (ratio >= 10) text = Number.isFinite(ratio) ? `×${figure(ratio, 2)}` : "worse";
  return html("span", { class: `margin ${ours < theirs ? "good" : "bad"}` }, text);
}

// An ISO time as it is written, whatever its zone; NaN for other text.
const ISO_TIME = /^(\d{4}-\d\d(?:-\d\d)?)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[-+]\d\d:?\d\d)?)?$/;
function instant(text) {
  const [, date, clock] = ISO_TIME.exec(text) ?? [];
  return date ? Date.parse(`${date}T${clock ?? "00:00"}Z`) : NaN;
}

function timeText(text) {
  const [, date, clock, zone] = ISO_TIME.exec(text) ?? [];
  return clock ? `${date} ${clock.replace(/^(\d\d:\d\d):00$/, "$1")}${zone ?? ""}` : text;
}

// By the reader's clock, with the date unless it is today's.
function clockTime(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString("sv", today ? { timeStyle: "medium" } : {}); // Swedish writes it the ISO way
}

// Names that are long tend to differ at their ends.
function shortened(text, most) {
  const [letters, head] = [[...text], Math.floor(most / 3)];
  return letters.length > most
    ? [...letters.slice(0, head), "…", ...letters.slice(head + 1 - most)].join("")
    : text;
}

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const sentences = (parts) => parts.filter(Boolean).join(" ");
const byName = new Intl.Collator("en", { numeric: true }).compare;

function duration(seconds) {
  const [unit, length] = [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
  ].find(([, l]) => seconds >= l) ?? ["s", 1];
  return `${whole(Math.floor(Math.max(seconds, 0) / length))} ${unit}`;
}
