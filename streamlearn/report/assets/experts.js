// The table of experts: sortable, searchable and paged.

const EXPERTS_A_PAGE = 15;
const expertsShown = { query: "", offset: 0, column: "Weight", descending: true };
let onExpertSought = redraw;

const who = (name, colour) => html("div", { class: "who" }, swatch(colour), html("span", {}, name));

// By heading: how to read an expert's figure, and how to show it if not as an aligned number.
function expertColumns({ counts_mistakes, weights_are_shares, summary }) {
  const perRound = (e) => (e.rounds ? e.loss / e.rounds : null);
  return [
    ["Weight", (e) => e.weight, weights_are_shares && share],
    ["Rounds", (e) => e.rounds, whole],
    counts_mistakes ? ["Error rate", perRound, share] : ["Mean loss", perRound],
    summary.rmse !== null && ["RMSE", (e) => e.rmse],
    summary.mae !== null && ["MAE", (e) => e.mae],
    ["Regret", (e) => e.regret],
  ].filter(Boolean);
}

function expertsTable(view) {
  const { query, column, descending } = expertsShown;
  const figures = expertColumns(view);
  const read = figures.find(([heading]) => heading === column)?.[1];
  const order = ([aName, a], [bName, b]) =>
    (read && (read(a) === null) - (read(b) === null)) ||
    (read ? read(a) - read(b) : byName(aName, bName)) * (descending ? -1 : 1);
  const found = view.experts.filter(([name]) => matches(name, query)).sort(order);
  const { rows, pages } = paged(found, expertsShown, EXPERTS_A_PAGE);
  const heaviest = Math.abs(view.experts[0]?.[1].weight) || 1;
  const shows = figures.map(([, its, show]) => show || alignedLike(rows.map(([, e]) => its(e))));

  const heading = (text) => {
    const largestFirst = text === column ? !descending : ["Weight", "Rounds", "Regret"].includes(text);
    const sort = () => change(expertsShown, { column: text, offset: 0, descending: largestFirst });
    const sorted = text === column && (descending ? "descending" : "ascending");
    return html("th", { "aria-sort": sorted }, html("button", { onclick: sort }, text));
  };
  const line = ([name, e]) => {
    const colour = chartedColour(view, name);
    const [weight, ...rest] = figures.map(([, its], i) => shows[i](its(e)));
    const weighed = html(
      "div",
      { class: "weight" },
      bar(Math.abs(e.weight) / heaviest, colour),
      html("span", {}, weight),
    );
    return html(
      "tr",
      {},
      [who(name, colour), weighed, ...rest].map((cell) => html("td", {}, cell)),
    );
  };
  const search = (text) => {
    Object.assign(expertsShown, { query: text, offset: 0 });
    onExpertSought();
  };
  const { rule } = view.summary;
  const about = [
    !query &&
      view.experts.length < view.expert_count &&
      `The ${whole(view.experts.length)} heaviest are listed.`,
    "Weights are today's, were all awake. Each is scored on the rounds it took part in.",
    `Positive regret means that it did better than ${rule}${view.draws ? " averaged over the draws" : ""}.`,
  ];
  return card(
    "experts",
    counted(view.expert_count, "expert"),
    (view.expert_count > EXPERTS_A_PAGE || query) && searchBox("Find an expert", query, search),
    remark(sentences(about)),
    table(["Expert", ...figures.map(([text]) => text)].map(heading), rows.map(line)),
    remark(!found.length && "No expert listed here matches."),
    pages,
  );
}
