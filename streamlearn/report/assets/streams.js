// The list of streams. The chosen one is named in the address, so that it can be bookmarked.

const STREAMS_A_PAGE = 20;
const streamsShown = { query: "", offset: 0 };
const chosenStream = () => new URLSearchParams(location.hash.slice(1)).get("stream");
const streamLink = (name) => `#${new URLSearchParams({ stream: name })}`;

function onStreamChosen(show) {
  addEventListener("hashchange", () => {
    Object.assign(expertsShown, { query: "", offset: 0 });
    pointer.chart = null;
    const search = document.querySelector("#experts input");
    if (search) search.value = "";
    show();
  });
}

// `listing`: {rows, offset, matched, total}. `refresh` is called when the reader asks for other rows.
function streamsList({ rows, offset, matched, total }, chosen, refresh, note) {
  const ask = (changes) => {
    Object.assign(streamsShown, changes);
    refresh();
  };
  const entry = ({ name, rounds, loss, baseline_loss }) =>
    html(
      "a",
      { href: streamLink(name), title: name, "aria-current": name === chosen && "true" },
      html("span", { class: "name" }, name),
      html("span", { class: "count" }, whole(rounds)),
      margin(rounds ? loss : null, baseline_loss),
    );
  const searchable = total > STREAMS_A_PAGE / 2 || streamsShown.query;
  return card(
    "streams",
    counted(total, "stream"),
    null,
    searchable && searchBox("Find a stream", streamsShown.query, (query) => ask({ query, offset: 0 })),
    html(
      "div",
      { class: "columns" },
      ["Name", "Rounds", "vs plain"].map((text) => html("span", {}, text)),
    ),
    html("nav", { "aria-label": "Streams" }, rows.map(entry)),
    remark(!rows.length && "No stream matches."),
    pager(offset, STREAMS_A_PAGE, matched, (to) => ask({ offset: to })),
    remark(note),
  );
}
