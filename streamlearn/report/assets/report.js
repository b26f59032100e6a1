// The report: everything comes from the data inside the page.

const report = JSON.parse(document.getElementById("data").textContent);
const views = new Map(report.views.map((view) => [view.name, view]));
const listed = report.rows.sort((a, b) => views.has(b.name) - views.has(a.name) || byName(a.name, b.name));
const { winner } = report;
const ROLES = { rule: "", baseline: "baseline", hindsight: "in hindsight" };

function rankingTable() {
  const plain = report.ranking.find(({ role }) => role === "baseline");
  // Losses differ by a few percent, so bars grow from the baseline; one rule that diverged must not set their scale.
  const origin = (plain ?? report.ranking[0]).mean_loss;
  const usual = report.ranking
    .map((each) => each.mean_loss)
    .filter((loss) => loss !== null && loss <= 2 * origin);
  const reach = Math.max(...usual.map((loss) => Math.abs(loss - origin)), 0) || origin || 1;
  const showLoss = alignedLike(usual, 5);
  const line = (each) => {
    const won = each.name === winner?.name;
    const colour = won ? "var(--accent)" : each.role === "rule" ? PLAIN : OTHERS;
    const gap = Math.min(((each.mean_loss ?? Infinity) - origin) / reach, 1);
    const role = won ? "best rule" : ROLES[each.role];
    return html(
      "tr",
      { class: won ? "winner" : each.role },
      html("td", {}, each.name, " ", role && html("small", {}, role), remark(each.about)),
      html(
        "td",
        { class: "long" },
        html("div", {}, bar(Math.max(-gap, 0), colour), bar(Math.max(gap, 0), colour)),
      ),
      html("td", {}, (usual.includes(each.mean_loss) ? showLoss : figure)(each.mean_loss)),
      html("td", {}, plain && each !== plain && margin(each.mean_loss, plain.mean_loss)),
    );
  };
  const hindsight = report.ranking.some(({ role }) => role === "hindsight");
  return card(
    "ranking",
    "Ranking",
    null,
    remark(
      sentences([
        "Lower is better.",
        report.views[0]?.counts_mistakes && "A rule that draws is ranked by its average over the draws.",
        hindsight && "Those in hindsight were chosen knowing every outcome, so they cannot be run live.",
      ]),
    ),
    table(
      ["Name", "", "Mean loss", plain && "vs plain"].map((text) => html("th", {}, text)),
      report.ranking.map(line),
    ),
    report.toml && [
      remark(
        `To use ${winner.name}, ${report.flags ? `pass ${report.flags}, or ` : ""}put this in the --config file:`,
      ),
      html("pre", {}, report.toml.trimEnd()),
    ],
  );
}

// Our loss over the plain one's, less 1. The daemon lists its streams by the same figure.
const excess = ({ loss, baseline_loss: plain }) =>
  Math.abs(loss - plain) <= 1e-9 * plain ? 0 : loss / plain - 1;
const ORDERS = {
  name: (a, b) => byName(a.name, b.name),
  rounds: (a, b) => a.rounds - b.rounds,
  margin: (a, b) => excess(a) - excess(b),
};

function listOfStreams(chosen) {
  const { query, sort, descending, only, follow } = streamsShown;
  const sign = { better: -1, worse: 1 }[only];
  const found = listed.filter(
    (row) => matches(row.name, query) && (!sign || Math.sign(excess(row)) === sign),
  );
  if (sort) found.sort((a, b) => ORDERS[sort](a, b) * (descending ? -1 : 1));
  const place = follow ? found.findIndex(({ name }) => name === chosen) : -1;
  if (place >= 0) streamsShown.offset = place - (place % STREAMS_A_PAGE);
  const { rows, offset } = paged(found, streamsShown, STREAMS_A_PAGE);
  const note = [
    listed.length < report.stream_count && `The ${whole(listed.length)} with the most rounds are listed.`,
    views.size < listed.length &&
      `To keep this file small, only the ${whole(views.size)} with the most rounds have charts.`,
  ];
  const listing = { rows, offset, matched: found.length, total: report.stream_count };
  return streamsList(listing, chosen, redraw, sentences(note));
}

// The chosen round, or else the worst.
function chosenRound(view) {
  if (!view.rounds) return {};
  const { numbers, ids, worst } = view.rounds;
  const { chosen } = timeline;
  let place = chosen ? numbers.indexOf(chosen.number) : (worst[0] ?? numbers.length - 1);
  if (place < 0) place = ids.findIndex((id) => id === chosen.id || timeText(id) === chosen.id.trim());
  if (place >= 0) return { told: roundAt(view, place), missing: "Who said what did not fit in this file." };
  return {
    missing: `Round ${chosen.id} is not among the ${counted(numbers.length, "scored round")} in this file.`,
  };
}

function chosenPanel(name, several) {
  const [title, view] = [several ? name : winner && `${winner.name} in detail`, views.get(name)];
  if (view) return streamPanel(view, title && html("h2", {}, title), chosenRound(view));
  if (name === undefined) return emptyPanel("No streams", "There is nothing to chart.");
  const row = listed.find((each) => each.name === name);
  if (!row) return emptyPanel("No such stream", `This report lists no stream named ${name}.`);
  const totals = `Loss ${figure(row.loss)} over ${counted(row.rounds, "round")}, against a plain ${figure(row.baseline_loss)}.`;
  return emptyPanel(name, `${totals} Its charts did not fit in this file; replay it alone to see them.`);
}

function reportPage() {
  const several = report.stream_count > 1;
  const chosen = chosenStream() ?? listed[0]?.name;
  const notes = report.notes.map((note) => html("li", {}, note));
  entitle(several && chosen, report.title);
  return [
    masthead(report.title),
    html("div", {}, html("p", { class: "verdict lead" }, report.verdict), remark(report.schedule)),
    report.ranking.length && rankingTable(),
    html(
      "div",
      { class: several && "split" },
      several && html("aside", {}, listOfStreams(chosen)),
      chosenPanel(chosen, several),
    ),
    notes.length && card("notes", "Notes", null, html("ul", {}, notes)),
  ];
}

onStreamChosen(redraw);
mount(reportPage);
