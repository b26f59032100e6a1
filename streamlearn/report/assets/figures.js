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

const share = (weight) => (Number.isFinite(weight) ? `${minus((100 * weight).toFixed(1))}%` : "–");

// How our loss stands to another: "−12%" in the colour of good news.
function margin(ours, theirs) {
  const known = Number.isFinite(ours) && Number.isFinite(theirs);
  if (!known || Math.abs(ours - theirs) <= 1e-9 * theirs) return html("span", { class: "margin" }, known ? "same" : "–");
  const ratio = ours / theirs;
  const percent = 100 * Math.abs(ratio - 1);
  let text = `${ours < theirs ? "−" : "+"}${percent.toFixed(percent < 10 ? 1 : 0)}%`;
  if (ratio >= 10) text = Number.isFinite(ratio) ? `×${figure(ratio, 2)}` : "worse";
  return html("span", { class: `margin ${ours < theirs ? "good" : "bad"}` }, text);
}

function duration(seconds) {
  const [unit, length] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, l]) => seconds >= l) ?? ["s", 1];
  return `${whole(Math.floor(Math.max(seconds, 0) / length))} ${unit}`;
}
