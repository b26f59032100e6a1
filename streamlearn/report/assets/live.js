// The live page: asks the daemon for what is on show, once a second while the tab is visible.

const POLL_MS = 1000,
  PATIENCE_MS = 5000,
  REJECTIONS_FOLDED = 4;
const live = { status: null, heardAt: null, silent: false, allRejections: false, firstShown: null };
let timer, latestRequest;

async function poll() {
  clearTimeout(timer);
  latestRequest?.abort();
  const request = (latestRequest = new AbortController());
  const patience = setTimeout(() => request.abort(), PATIENCE_MS);
  // An address that names no stream keeps to the one it first showed.
  const stream = chosenStream() ?? live.firstShown ?? "";
  const [round, expert] = [timeline.chosen?.id ?? "", expertsShown.query];
  const asked = new URLSearchParams({ ...streamsShown, count: STREAMS_A_PAGE, stream, round, expert });
  const status = await fetch(`live.json?${asked}`, { signal: request.signal })
    .then((response) => (response.ok ? response.json() : null))
    .catch(() => null);
  clearTimeout(patience);
  if (request !== latestRequest) return;
  timer = setTimeout(() => document.hidden || poll(), Math.max(1000 * (status?.pause ?? 0), POLL_MS));
  if (!stream) live.firstShown = status?.view?.name;
  if (status?.listing) streamsShown.offset = status.listing.offset;
  change(live, status ? { status, heardAt: new Date(), silent: false } : { silent: true });
}

function health({ status, silent }) {
  let [mood, text] = ["good", "Connected"];
  if (silent) [mood, text] = ["bad", "Not answering"];
  else if (!status) [mood, text] = ["", "Loading"];
  else if (status.trouble && status.listing)
    [mood, text] = ["bad", status.connected ? "Not ready" : "Broker disconnected"];
  else if (status.losses?.length) [mood, text] = ["warn", "Connected, after a loss"];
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

const lossWarning = ([time, what]) =>
  html("p", { class: "alert loss" }, `At ${clockTime(1000 * time)} ${what}`);

function compiling({ status, silent }) {
  if (silent || !status?.compiling.length) return null;
  const what = `Compiling ${status.compiling.join(" and ")}.`;
  return card(
    "compiling",
    what,
    null,
    remark("This happens once. Rounds that need it wait, and none is lost."),
  );
}

function rejectionsList({ rejections }) {
  const entry = ({ time, count, stream, reason, detail, round, expert, accepted }) => {
    const where = [
      round !== null && `round ${round}`,
      expert !== null && `expert ${expert}`,
      accepted && "accepted",
      count > 1 && `${whole(count)} alike`,
    ];
    return html(
      "li",
      {},
      html(
        "div",
        {},
        html("code", { class: accepted ? "mild" : "bad" }, reason),
        html("time", {}, clockTime(1000 * time)),
      ),
      html("p", {}, detail),
      remark([`stream ${stream}`, ...where].filter(Boolean).join(" · ")),
    );
  };
  const all = live.allRejections;
  const unfold = { onclick: () => change(live, { allRejections: !all }) };
  return card(
    "rejections",
    "Rejections and remarks",
    rejections.length > REJECTIONS_FOLDED &&
      html("button", unfold, all ? "Fewer" : `All ${rejections.length}`),
    html("ul", {}, (all ? rejections : rejections.slice(0, REJECTIONS_FOLDED)).map(entry)),
    remark(!rejections.length && "None since the daemon started."),
  );
}

// One step of a curve as a round of its own, with the whole curve beside it.
function stepOf(round, step, { rounds }) {
  const { prediction, outcome, quantiles, targets, experts } = round;
  const levels = Object.keys(quantiles?.find(Boolean) ?? {});
  const drawn = levels.filter((level) => rounds?.quantiles.some(([its]) => its === level) ?? true);
  const curve = {
    names: targets ?? prediction.map((_, place) => place + 1),
    predictions: prediction,
    outcomes: prediction.map((_, place) => outcome?.[place] ?? null),
    quantiles: drawn.map((level) => [level, quantiles.map((its) => its?.[level] ?? null)]),
  };
  return {
    ...round,
    step,
    curve,
    time: targets && `${targets[step]}`,
    prediction: prediction[step],
    outcome: curve.outcomes[step],
    quantiles: quantiles?.[step],
    experts: experts.map(([name, advice, weight]) => [name, advice?.[step], weight]),
  };
}

// The journal tells of the round; the history adds its loss, or stands in once the journal has let it go.
function chosenRound({ view, round, waiting }) {
  const { numbers = [], ids = [] } = view.rounds ?? {};
  const [number, isCurve] = [timeline.chosen?.number, Array.isArray(round?.prediction)];
  const place = number ? numbers.indexOf(number) : round && !isCurve ? ids.lastIndexOf(round.id) : -1;
  const kept = place >= 0 ? roundAt(view, place) : null;
  const journalled = isCurve ? stepOf(round, kept?.step ?? 0, view) : round;
  const told = kept ? { ...kept, ...(round?.id === kept.id && journalled) } : journalled;
  return {
    told,
    waiting,
    missing: `The journal holds no round ${timeline.chosen?.id ?? "with this number"}.`,
  };
}

function livePanel(status) {
  const { view, idle, listing, topic } = status;
  if (view) {
    const heard =
      idle !== null && html("small", {}, `last input ${idle < 2 ? "just now" : `${duration(idle)} ago`}`);
    return streamPanel(view, html("h2", {}, view.name, " ", heard), chosenRound(status));
  }
  if (!listing.total)
    return emptyPanel("No streams yet", `Publish a round to ${topic}, and it will appear here.`);
  return emptyPanel(
    "No such stream",
    "Its name may be mistyped, or it was deleted. Choose another from the list.",
  );
}

function livePage() {
  const { status, silent } = live;
  const sidebar = ({ listing, view }) =>
    html("aside", {}, listing.total && streamsList(listing, view?.name, poll), rejectionsList(status));
  entitle(status?.view?.name ?? chosenStream(), "live");
  return [
    masthead("live", health(live)),
    warning(live),
    html("div", { class: "losses" }, status?.losses?.map(lossWarning)),
    compiling(live),
    status?.listing &&
      html("div", { class: silent ? "split stale" : "split" }, sidebar(status), livePanel(status)),
  ];
}

document.addEventListener("visibilitychange", () => document.hidden || poll());
onStreamChosen(poll);
onRoundChosen = onExpertSought = () => (redraw(), poll());
mount(livePage);
poll();
