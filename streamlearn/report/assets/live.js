// The live page: asks the daemon for what is on show, once a second while the tab is visible.

const POLL_MS = 1000,
  PATIENCE_MS = 5000,
  REJECTIONS_FOLDED = 4;
const live = { status: null, heardAt: null, silent: false, allRejections: false };
let timer, latestRequest;

async function poll() {
  clearTimeout(timer);
  latestRequest?.abort();
  const request = (latestRequest = new AbortController());
  const patience = setTimeout(() => request.abort(), PATIENCE_MS);
  // Once shown, a stream stays, even when the list is searched.
  const stream = chosenStream() ?? live.status?.view?.name ?? "";
  const asked = new URLSearchParams({ ...streamsShown, count: STREAMS_A_PAGE, stream });
  const status = await fetch(`live.json?${asked}`, { signal: request.signal })
    .then((response) => (response.ok ? response.json() : null))
    .catch(() => null);
  clearTimeout(patience);
  if (request !== latestRequest) return;
  timer = setTimeout(() => document.hidden || poll(), POLL_MS);
  change(live, status ? { status, heardAt: new Date(), silent: false } : { silent: true });
}

function health({ status, silent }) {
  let [mood, text] = ["good", "Connected"];
  if (silent) [mood, text] = ["bad", "Not answering"];
  else if (!status) [mood, text] = ["", "Loading"];
  else if (status.trouble && status.listing)
    [mood, text] = ["bad", status.connected ? "Not ready" : "Broker disconnected"];
  else if (status.compiling.length) [mood, text] = ["", "Compiling"];
  else if (!status.listing) [mood, text] = ["", "Starting"];
  const broker = status && html("span", { class: "broker" }, status.broker);
  return html("p", { id: "health" }, html("span", { class: `pill ${mood}`, role: "status" }, text), broker);
}

function warning({ status, heardAt, silent }) {
  const since = heardAt ? ` This is how things stood at ${heardAt.toLocaleTimeString()}.` : "";
  const text = silent
    ? `The daemon is not answering.${since} Trying again…`
    : status?.listing && status.trouble && capitalised(status.trouble);
  return text && html("p", { class: "alert", role: "alert" }, text);
}

function compiling({ status, silent }) {
  if (silent || !status?.compiling.length) return null;
  const what = `Compiling ${status.compiling.join(" and ")}.`;
  return card("compiling", what, null, remark("This happens once. Rounds that need it wait, and none is lost."));
}

function rejectionsList({ rejections }) {
  const entry = ({ age, stream, reason, detail, round, expert, accepted }) => {
    const where = [
      round !== null && `round ${round}`,
      expert !== null && `expert ${expert}`,
      accepted && "accepted",
    ];
    return html(
      "li",
      {},
      html(
        "div",
        {},
        html("code", { class: accepted ? "mild" : "bad" }, reason),
        html("time", {}, `${duration(age)} ago`),
      ),
      html("p", {}, detail),
      remark([`stream ${stream}`, ...where].filter(Boolean).join(" · ")),
    );
  };
  const all = live.allRejections;
  const unfold = { onclick: () => change(live, { allRejections: !all }) };
  return card(
    "rejections",
    "Latest rejections",
    rejections.length > REJECTIONS_FOLDED &&
      html("button", unfold, all ? "Fewer" : `All ${rejections.length}`),
    html("ul", {}, (all ? rejections : rejections.slice(0, REJECTIONS_FOLDED)).map(entry)),
    remark(!rejections.length && "None since the daemon started."),
  );
}

function livePanel({ view, idle, listing, topic }) {
  if (view) {
    const heard =
      idle !== null && html("small", {}, `last input ${idle < 2 ? "just now" : `${duration(idle)} ago`}`);
    return streamPanel(view, html("h2", {}, view.name, " ", heard));
  }
  if (!listing.total)
    return emptyPanel("No streams yet", `Publish a round to ${topic}, and it will appear here.`);
  return emptyPanel("No such stream", "It may have been deleted. Choose another from the list.");
}

function livePage() {
  const { status, silent } = live;
  const sidebar = ({ listing, view }) =>
    html("aside", {}, listing.total && streamsList(listing, view?.name, poll), rejectionsList(status));
  return [
    masthead("live", health(live)),
    warning(live),
    compiling(live),
    status?.listing && html("div", { class: silent ? "split stale" : "split" }, sidebar(status), livePanel(status)),
  ];
}

document.addEventListener("visibilitychange", () => document.hidden || poll());
onStreamChosen(poll);
mount(livePage);
poll();
