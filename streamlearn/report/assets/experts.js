// The table of experts: sortable, searchable and paged.

const EXPERTS_A_PAGE = 15;
const expertsShown = { query: "", offset: 0, column: 1, descending: true };
const byName = new Intl.Collator("en", { numeric: true }).compare;
const matches = (name, query) => name.toLowerCase().includes(query.toLowerCase());

function expertsTable(view) {
  const { query, column, descending } = expertsShown;
  const perRound = view.summary.kind === "label" ? "Error rate" : "Mean loss";
  const headings = ["Expert", "Weight", "Rounds", perRound, "Regret"];
  const compare = column ? (a, b) => a - b : byName;
  const all = view.experts.map(([name, e]) => [
    name,
    e.weight,
    e.rounds,
    e.rounds ? e.loss / e.rounds : null,
    e.regret,
  ]);
  const untestedLast = (a, b) => (a[column] === null) - (b[column] === null);
  const rows = all
    .filter(([name]) => matches(name, query))
    .sort((a, b) => untestedLast(a, b) || compare(a[column], b[column]) * (descending ? -1 : 1));
  const offset = expertsShown.offset < rows.length ? expertsShown.offset : 0;
  const heaviest = Math.abs(view.experts[0][1].weight) || 1;
  const charted = new Set([...(view.curves?.weights ?? []).map(([name]) => name), view.best?.[0]]);
  const page = rows.slice(offset, offset + EXPERTS_A_PAGE);
  const aligned = (place) => alignedLike(page.map((row) => row[place]));
  const showWeight = !view.curves || weightsAreShares(view.curves) ? share : aligned(1);
  const [showLoss, showRegret] = [view.summary.kind === "label" ? share : aligned(3), aligned(4)];

  const heading = (text, place) => {
    const order = place === column && (descending ? "descending" : "ascending");
    const sort = {
      column: place,
      offset: 0,
      descending: place === column ? !descending : ![0, 3].includes(place),
    };
    return html(
      "th",
      { "aria-sort": order },
      html("button", { onclick: () => change(expertsShown, sort) }, text),
    );
  };
  const line = ([name, weight, rounds, meanLoss, regret]) => {
    const colour = charted.has(name) ? colourOf(name) : OTHERS;
    return html(
      "tr",
      {},
      html("td", {}, html("div", { class: "who" }, swatch(colour), html("span", {}, name))),
      html(
        "td",
        {},
        html(
          "div",
          { class: "weight" },
          bar(Math.abs(weight) / heaviest, colour),
          html("span", {}, showWeight(weight)),
        ),
      ),
      [whole(rounds), showLoss(meanLoss), showRegret(regret)].map((text) => html("td", {}, text)),
    );
  };
  const cut = all.length < view.expert_count ? `The ${whole(all.length)} heaviest are listed. ` : "";
  const search = (text) => change(expertsShown, { query: text, offset: 0 });
  return card(
    "experts",
    counted(view.expert_count, "expert"),
    (all.length > EXPERTS_A_PAGE || query) && searchBox("Find an expert", query, search),
    remark(
      `${cut}Each is scored on the rounds it took part in. Positive regret means that it did better than ${view.summary.rule}.`,
    ),
    table(headings.map(heading), page.map(line)),
    remark(!rows.length && "No expert matches."),
    pager(offset, EXPERTS_A_PAGE, rows.length, (to) => change(expertsShown, { offset: to })),
  );
}
