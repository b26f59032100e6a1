// The table of shadows: experts that are scored, and have no vote.

function finding({ low, high }) {
  if (low > 0) return html("span", { class: "margin good" }, "better");
  return high < 0 ? html("span", { class: "margin bad" }, "worse") : "undecided";
}

function shadowsTable({ shadows, summary, counts_mistakes }) {
  const line = ([name, { rounds, loss, advantage }]) => {
    const { mean, low, high } = advantage;
    const cells = [
      name,
      whole(rounds),
      (counts_mistakes ? share : figure)(loss / rounds),
      figure(mean),
      low === null ? "–" : `${figure(low, 3)} to ${figure(high, 3)}`,
      finding(advantage),
    ];
    return html("tr", {}, cells.map((cell) => html("td", {}, cell)));
  };
  const lossHeading = counts_mistakes ? "Error rate" : "Mean loss";
  return card(
    "shadows",
    "Shadows",
    null,
    remark(`Advantage is the loss of ${summary.rule} less the shadow's, a round. Its interval holds however often you look.`),
    table(plainHeadings("Shadow", "Rounds", lossHeading, "Advantage", "95% interval", "So far"), shadows.map(line)),
  );
}
