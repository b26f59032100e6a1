// A page is a function from its state to elements. Text enters as text nodes only, never as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) node[name] = value;
    else if (name === "style")
      node.style.cssText = value; // the policy forbids the attribute itself
    else node.setAttribute(name, value);
  }
  // An absent child leaves an empty one, so that its siblings keep their places from one drawing to the next.
  node.append(...children.flat(Infinity).map((child) => child || ""));
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const EVENTS = "click input change keydown pointermove pointerdown pointerup pointercancel pointerleave";
const HANDLERS = EVENTS.split(" ").map((event) => `on${event}`);

// Change only what differs, so that an update disturbs no focus, selection, scrolling or click.
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  const [had, wanted] = [[...old.childNodes], [...fresh.childNodes]];
  wanted.forEach((child, place) => (had[place] ? morph(had[place], child) : old.append(child)));
  had.slice(wanted.length).forEach((child) => child.remove());
}

const plotWidths = new Map();
const afterDrawing = [];
const paper = { printing: false };
let drawPage;

// A plot is drawn at its true width, so that its text keeps its size. The first pass finds those widths.
function redraw() {
  const root = document.getElementById("page");
  for (let pass = 0, stale = true; stale && pass < 3; pass++) {
    morph(root, html("div", { id: "page" }, drawPage()));
    stale = false;
    for (const plot of root.querySelectorAll("[data-plot]")) {
      stale ||= plotWidths.get(plot.dataset.plot) !== plot.clientWidth;
      plotWidths.set(plot.dataset.plot, plot.clientWidth);
    }
  }
  afterDrawing.forEach((act) => act());
}

function mount(page) {
  drawPage = page;
  addEventListener("resize", redraw);
  // Printing runs no script after it has laid the page out, so the page takes the paper's width beforehand.
  for (const [event, printing] of [
    ["beforeprint", true],
    ["afterprint", false],
  ])
    addEventListener(event, () => {
      document.body.classList.toggle("paper", printing);
      change(paper, { printing });
    });
  redraw();
}

function change(state, changes) {
  Object.assign(state, changes);
  redraw();
}

const card = (id, title, aside, ...body) =>
  html("section", { id, class: "card" }, html("header", {}, html("h3", {}, title), aside), body);

const remark = (text) => text && html("p", { class: "remark" }, text);

// Without case, accents or spaces. `views.py` does the same.
const folded = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\p{M}\s]/gu, "")
    .toLowerCase();
const matches = (name, query) => !query || folded(name).includes(folded(query));

const searchBox = (label, query, onQuery) =>
  html("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    value: query,
    oninput: (event) => onQuery(event.target.value),
  });

function pager(offset, size, count, onOffset) {
  const step = (label, sign, to) =>
    html(
      "button",
      { "aria-label": label, disabled: to < 0 || to >= count, onclick: () => onOffset(to) },
      sign,
    );
  const range = `${whole(offset + 1)}–${whole(Math.min(offset + size, count))} of ${whole(count)}`;
  const steps = [step("Previous page", "‹", offset - size), step("Next page", "›", offset + size)];
  return count > size && html("div", { class: "pager" }, html("span", {}, range), steps);
}

const PRINTED_ROWS = 500;

// The rows at `shown.offset`, and their pager. Paper cannot be paged through, so it gets many.
function paged(all, shown, size) {
  if (paper.printing) size = PRINTED_ROWS;
  const offset = shown.offset < all.length && !paper.printing ? shown.offset : 0;
  const pages = pager(offset, size, all.length, (to) => change(shown, { offset: to }));
  return { rows: all.slice(offset, offset + size), offset, pages };
}

const entitle = (...parts) => (document.title = [...parts, "streamlearn"].filter(Boolean).join(" · "));

const masthead = (title, aside) =>
  html("header", { class: "masthead" }, html("h1", {}, html("b", {}, "streamlearn"), " ", title), aside);

const table = (headings, rows) =>
  html(
    "div",
    { class: "scroll" },
    html("table", {}, html("thead", {}, html("tr", {}, headings)), html("tbody", {}, rows)),
  );

const plainHeadings = (...texts) => texts.filter(Boolean).map((text) => html("th", {}, text));

const bar = (fraction, colour) =>
  html(
    "span",
    { class: "bar" },
    html("i", { style: `width: ${(100 * fraction).toFixed(1)}%; color: ${colour}` }),
  );
