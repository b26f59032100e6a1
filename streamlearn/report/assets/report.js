// The report: everything comes from the data inside the page.

const report = JSON.parse(document.getElementById("data").textContent);
const views = new Map(report.views.map((view) => [view.name, view]));
const listed = report.rows.sort((a, b) => views.has(b.name) - views.has(a.name) || byName(a.name, b.name));
const winner = report.ranking.find(({ role }) => role === "rule");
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
    const colour = each === winner ? "var(--accent)" : each.role === "rule" ? PLAIN : OTHERS;
    const gap = Math.min(((each.mean_loss ?? Infinity) - origin) / reach, 1);
    const role = each === winner ? "best rule" : ROLES[each.role];
    return html(
      "tr",
      { class: each === winner ? "winner" : each.role },
      html("td", {}, each.name, " ", role && html("small", {}, role)),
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
      `Lower is better.${hindsight ? " Those in hindsight were chosen knowing every outcome, so they cannot be run live." : ""}`,
    ),
    table(
      ["Name", "", "Mean loss", plain && "vs plain"].map((text) => html("th", {}, text)),
      report.ranking.map(line),
    ),
  );
}

function listOfStreams(chosen) {
  const { query, offset } = streamsShown;
  const found = listed.filter(({ name }) => matches(name, query));
  const rows = found.slice(offset, offset + STREAMS_A_PAGE);
  const note = [
    listed.length < report.stream_count && `The ${whole(listed.length)} with the most rounds are listed.`,
    views.size < listed.length &&
      `To keep this file small, only the ${whole(views.size)} with the most rounds have charts.`,
  ];
  const listing = { rows, offset, matched: found.length, total: report.stream_count };
  return streamsList(listing, chosen, redraw, note.filter(Boolean).join(" "));
}

function chosenPanel(name, several) {
  const title = several ? name : winner && `${winner.name} in detail`;
  if (views.has(name)) return streamPanel(views.get(name), title && html("h2", {}, title));
  const row = listed.find((each) => each.name === name);
  if (!row) return emptyPanel("No streams", "There is nothing to chart.");
  const totals = `Loss ${figure(row.loss)} over ${counted(row.rounds, "round")}, against a plain ${figure(row.baseline_loss)}.`;
  return emptyPanel(name, `${totals} Its charts did not fit in this file; replay it alone to see them.`);
}

function reportPage() {
  const several = report.stream_count > 1;
  const asked = chosenStream();
  const chosen = (listed.find(({ name }) => name === asked) ?? listed[0])?.name;
  const notes = html(
    "ul",
    {},
    report.notes.map((note) => html("li", {}, note)),
  );
  return [
    masthead(report.title),
    html("p", { class: "verdict lead" }, report.verdict),
    report.ranking.length && rankingTable(),
    html(
      "div",
      { class: several && "split" },
      several && html("aside", {}, listOfStreams(chosen)),
      chosenPanel(chosen, several),
    ),
    report.notes.length && card("notes", "Notes", null, notes),
  ];
}

onStreamChosen(redraw);
mount(reportPage);
