// The list of streams. The chosen one is named in the address, so that it can be bookmarked.

const STREAMS_A_PAGE = 20;
// `sort` is "", "name", "rounds" or "margin". `only` is "", "better" or "worse".
// While `follow` holds, the list shows the page that has the chosen stream.
const streamsShown = { query: "", sort: "", descending: false, only: "", offset: 0, follow: true };
const chosenStream = () => new URLSearchParams(location.hash.slice(1)).get("stream");
const streamLink = (name) => `#${new URLSearchParams({ stream: name })}`;

function onStreamChosen(show) {
  addEventListener("hashchange", () => {
    Object.assign(expertsShown, { query: "", offset: 0 });
    Object.assign(timeline, {
      range: timeline.range === "latest" ? "latest" : null,
      cursor: null,
      chosen: null,
    });
    streamsShown.follow = true;
    for (const search of document.querySelectorAll("main input")) search.value = "";
    show();
  });
}

// On a phone the list scrolls. Other rows start from the top, or from the chosen one.
let scrolledFor;
afterDrawing.push(() => {
  const list = document.querySelector("#streams nav");
  if (!list || scrolledFor === (scrolledFor = list.dataset.shows)) return;
  const chosen = streamsShown.follow && list.querySelector("[aria-current]");
  list.scrollTop = chosen ? chosen.offsetTop - list.clientHeight / 3 : 0;
});

// `listing`: {rows, offset, matched, total}. `refresh` is called when the reader asks for other rows.
function streamsList({ rows, offset, matched, total }, chosen, refresh, note) {
  const { query, sort, descending, only } = streamsShown;
  const ask = (changes) => {
    Object.assign(streamsShown, { offset: 0, follow: false }, changes);
    refresh();
  };
  const heading = ([text, by]) => {
    const onclick = () => ask({ sort: by, descending: by === sort ? !descending : by !== "name" });
    const sorted = by === sort && (descending ? "descending" : "ascending");
    return html("span", { role: "columnheader", "aria-sort": sorted }, html("button", { onclick }, text));
  };
  const filter = ([text, which]) =>
    html("button", { "aria-pressed": `${only === which}`, onclick: () => ask({ only: which }) }, text);
  const entry = ({ name, rounds, loss, baseline_loss }) =>
    html(
      "a",
      { href: streamLink(name), "aria-current": name === chosen && "true" },
      html("span", { class: "name" }, name),
      html("span", { class: "count" }, whole(rounds)),
      margin(rounds ? loss : null, baseline_loss),
    );
  const many = total > STREAMS_A_PAGE / 2 || query || only;
  const filters = [
    ["All", ""],
    ["Better", "better"],
    ["Worse", "worse"],
  ];
  const headings = [
    ["Name", "name"],
    ["Rounds", "rounds"],
    ["vs plain", "margin"],
  ];
  const shows = JSON.stringify([offset, query, sort, descending, only, chosen]);
  return card(
    "streams",
    counted(total, "stream"),
    many && html("div", { class: "switch" }, filters.map(filter)),
    many && searchBox("Find a stream", query, (text) => ask({ query: text })),
    html("div", { class: "columns" }, headings.map(heading)),
    html("nav", { "aria-label": "Streams", "data-shows": shows }, rows.map(entry)),
    remark(!rows.length && "No stream matches."),
    pager(offset, Math.max(rows.length, STREAMS_A_PAGE), matched, (to) => ask({ offset: to })),
    remark(note),
  );
}
