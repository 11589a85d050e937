const $ = (selector) => document.querySelector(selector);
const token = new URLSearchParams(location.search).get("token");
const VERDICTS = { m: "match", n: "non-match", u: "unsure" };
const GONE = "The server does not answer, so this step may not be saved. Earlier decisions are safe. Start the review again, and open its new address.";
const SHARED = "Another window is reviewing under this name. If that is someone else, type your own name at the top right.";
sessionStorage.window ??= String(Math.random());
let state = { queue: "possible" };
let busy = false;

// The page moves on only when the server has answered, and so only when the decision is on disk.
async function ask(action, request) {
  if (busy) return null;
  $("#main").ariaBusy = busy = true;
  const body = JSON.stringify({ reviewer: $("#reviewer").value.trim(), window: sessionStorage.window, ...request });
  const answer = await fetch("/" + action, { method: "POST", headers: { "X-Token": token }, body }).then(
    (response) => response.json().catch(() => ({ error: `The server failed (${response.status}). Its terminal says why.` })),
    () => ({ error: GONE }),
  );
  const message = answer.error ?? (answer.shared ? SHARED : "");
  Object.assign($("#error"), { textContent: message, hidden: !message });
  $("#main").ariaBusy = busy = false;
  if (answer.error) return null;
  state = answer;
  draw();
  return answer;
}

const here = () => ({ queue: state.queue === "results" ? "possible" : state.queue, group: state.group ?? null });
const go = (queue, more = {}) => (queue === "results" ? ask("results", {}) : ask("next", { queue, ...more }));
const openPair = (pair) => ask("next", { ...here(), pair });
const group = () => state.group && state.groups[state.group - 1];
const decidingGroup = () => Boolean(!state.view && group() && group().reviewed === group().sample);

function lead() {
  const about = {
    possible: state.stated
      ? "Possible links, the most useful first."
      : "This run has no possible links, so these are its most doubtful pairs, the most useful first.",
    audit: "A random sample of links and non-links. The model's weights and decisions are hidden.",
    groups: group()
      ? `Group ${state.group}, of ${count(group().pairs)} pairs: ${group().pattern}.`
      : `${state.stated ? "Possible links" : "Doubtful pairs"} by agreement pattern. Read a group's sample, then decide the rest at once.`,
    disputes: "A verdict given here is the last word on its pair.",
    results: "The run's files now hold every decision.",
  }[state.queue];
  const done = state.total - state.left, counted = !["disputes", "results"].includes(state.queue);
  return el("div.lead", el("span", about), counted && [el("span.done", `${count(done)} of ${count(state.total)} done`), bar(done, state.total)]);
}

function content() {
  if (state.queue === "results") return resultsCards(state);
  if (state.view) {
    const said = state.opinions.length > 0 && el("section", el("h2", "Verdicts so far"), state.opinions.map(opinion));
    return [el("section", pairTable(state.view), state.view.model && el("div.soft", state.view.model.compared)), said, rivalsCard(state.view, openPair)];
  }
  if (decidingGroup()) return groupDecision(group());
  if (state.groups?.length && !state.group) return groupsCard(state.groups, (group) => go("groups", { group }));
  if (state.list?.length) return disputesCard(state.list, openPair);
  if (state.left) return el("section.end", el("h2", "Other reviewers have the last pairs on screen"), button("Look again", () => ask("next", here())));
  return el("section.end", el("h2", "Nothing is left in this queue"), el("p", "Every decision is saved."), button("See the results", () => go("results")));
}

function draw() {
  $("#main").replaceChildren(...el("div", lead(), content()).childNodes);
  for (const tab of document.querySelectorAll("nav button")) tab.ariaCurrent = tab.dataset.queue === state.queue;
  Object.assign($("#disputes"), { textContent: state.disputes, hidden: !state.disputes });
  for (const key of "mnu") $(`[data-key=${key}]`).disabled = !state.view && !(decidingGroup() && key !== "u");
  $("[data-key=m] span").textContent = decidingGroup() ? "Link the group" : "Match";
  $("[data-key=n] span").textContent = decidingGroup() ? "Do not link it" : "Non-match";
  $("#note").value = state.note ?? "";
  history.replaceState(null, "", "#" + state.queue);
}

async function press(key) {
  if ($(`[data-key=${key}]`).disabled) return;
  if (key === "z") {
    const answer = await ask("undo", here());
    if (answer) $("#said").textContent = answer.undone ? `Undone: ${answer.undone}` : "Nothing to undo";
    return;
  }
  const subject = state.view ? state.view.records.map((record) => record.id).join(", ") : `group ${state.group}`;
  const answer = await ask("decide", { ...here(), pair: state.view?.pair ?? null, verdict: VERDICTS[key], note: $("#note").value });
  if (answer) $("#said").textContent = `Saved: ${VERDICTS[key]} (${subject})`;
}

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input")) {
    if (event.key === "Enter" || event.key === "Escape") event.target.blur();
    return;
  }
  // A key that is held down must not decide pairs that nobody has seen.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (key in VERDICTS || key === "z") press(key);
  else if (key === "/") $("#note").focus();
  else return;
  event.preventDefault();
});
for (const each of document.querySelectorAll("button[data-key], button[data-queue]")) {
  each.onclick = (event) => {
    if (event.detail) each.blur(); // or else the space bar would press it again
    if (each.dataset.key) press(each.dataset.key);
    else go(each.dataset.queue);
  };
}
$("#reviewer").value = sessionStorage.getItem("reviewer " + token) ?? $("#reviewer").value;
$("#reviewer").onchange = () => {
  sessionStorage.setItem("reviewer " + token, $("#reviewer").value);
  go(state.queue, { group: state.group ?? null });
};
go([...document.querySelectorAll("nav button")].find((tab) => "#" + tab.dataset.queue === location.hash)?.dataset.queue ?? "possible");
