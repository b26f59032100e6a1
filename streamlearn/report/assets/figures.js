// Numbers as people read them.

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

// A format for a column: its decimal points line up, unless its values are too large or too small for that.
function alignedLike(values, digits = 4) {
  const largest = Math.max(0, ...values.filter(Number.isFinite).map(Math.abs)) || 1;
  if (largest >= 1e9 || largest < 1e-3) return figure;
  const decimals = Math.max(digits - 1 - Math.floor(Math.log10(largest)), 0);
  const options = {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
    signDisplay: "negative",
  };
  return (value) => (Number.isFinite(value) ? minus(value.toLocaleString("en-US", options)) : "–");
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

function duration(seconds) {
  const [unit, length] = [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
  ].find(([, l]) => seconds >= l) ?? ["s", 1];
  return `${whole(Math.floor(Math.max(seconds, 0) / length))} ${unit}`;
}
