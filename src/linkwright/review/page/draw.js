// Everything is built from elements and text nodes, so that no record or note is ever read as markup.
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.className = classes.join(" ");
  node.append(...children.flat(2).filter((child) => child != null && child !== false));
  return node;
}

const count = (x, digits = 0) => (x == null ? "–" : x.toLocaleString("en", { maximumFractionDigits: digits }));
const signed = (x) => (Math.abs(x) < 0.05 ? "0.0" : (x < 0 ? "−" : "+") + Math.abs(x).toFixed(1));
const chance = (p) => (p > 0.999 ? "over 0.999" : p < 0.001 ? "under 0.001" : p.toFixed(3));
const interval = (x) => `${count(x.low)} to ${count(x.high)}`;
const spanning = (node, colSpan) => Object.assign(node, { colSpan });
const button = (text, onclick) => Object.assign(el("button.act", text), { onclick });
const bar = (value, max) => Object.assign(el("progress"), { value, max: max || 1 });

function text(pieces) {
  if (!pieces.some(([piece]) => piece)) return el("span.gap", "missing");
  return el("bdi", pieces.map(([piece, differs]) => (differs ? el("mark", piece) : piece)));
}

// A heading that starts with ">" is for a column of numbers.
function table(headings, rows) {
  const kind = (at) => (headings[at].startsWith(">") ? ".number" : "");
  const head = el("tr", headings.map((heading, at) => el("th" + kind(at), heading.replace(/^>/, ""))));
  const body = rows.map((row) => el("tr", row.map((cell, at) => el("td" + kind(at), cell))));
  return el("table", el("thead", head), el("tbody", body));
}

// A cell for each term, whose bar starts where the one before ended; then the total's, and the heading's.
function waterfall(terms) {
  const sums = terms.reduce((found, [, , bits]) => [...found, found.at(-1) + bits], [0]);
  const low = Math.min(...sums, -4), high = Math.max(...sums, 4);
  const at = (x) => (100 * (x - low)) / (high - low);
  const placed = (node, from, to) => {
    node.style.left = at(Math.min(from, to ?? from)) + "%";
    if (to != null) node.style.width = Math.abs(at(to) - at(from)) + "%";
    return node;
  };
  const cell = (from, to, kind) => {
    const drawn = Math.abs(to - from) >= 0.05 && placed(el("i." + (kind ?? (to < from ? "against" : "for"))), from, to);
    return el("td.fall", drawn, placed(el("i.zero"), 0));
  };
  const cells = terms.map((_, k) => cell(sums[k], sums[k + 1], k ? null : "prior"));
  return { cells, total: cell(0, sums.at(-1)), head: el("th.fall", placed(el("span", "even odds"), 0)) };
}

function pairTable({ records, lines, evidence, model }) {
  const fall = model && waterfall(model.terms);
  const bits = (k) => [el("td.number", signed(model.terms[k][2])), fall.cells[k]];
  const term = (k) => el("tr.model", el("th", model.terms[k][0]), spanning(el("td.soft", model.terms[k][1]), 3), bits(k));
  const line = ({ name, values, given }, f) => {
    const cells = values.map((each, side) => el("td.value", text(each), given[side] && el("small", given[side])));
    if (f >= evidence) return el("tr.other", el("th", name), cells, model && spanning(el("td.soft", "not used as evidence"), 3));
    return el("tr", el("th", name), cells, model && [el("td.soft", model.terms[f + 1][1]), bits(f + 1)]);
  };
  const rows = lines.map(line);
  if (model) {
    const verdict = `${model.decision}, with probability ${chance(model.probability)} and weight ${model.weight.toFixed(1)}`;
    const total = [el("th", "model"), spanning(el("td", verdict), 3), el("td.number", signed(model.log2_odds)), fall.total];
    const after = model.terms.map((_, k) => k > evidence && term(k));
    rows.splice(evidence, 0, ...after, el("tr.model.total", total));
    rows.unshift(term(0));
  }
  const names = records.map(({ id, source }) => el("th", el("b", id), source.split(/[\\/]/).at(-1)));
  return el(
    model ? "table.pair" : "table.pair.blind",
    el("colgroup", el("col.name"), el("col.value"), el("col.value"), model && [el("col"), el("col.bits"), el("col.fall")]),
    el("thead", el("tr", el("th"), names, model && [el("th", "comparison"), el("th.number", "bits"), fall.head])),
    el("tbody", rows),
  );
}

function rivalsCard({ rivals, rival_count, records, lines, evidence, model }, open) {
  if (!rivals.length) return el("p.soft", "Neither record has another candidate.");
  const shown = rival_count > rivals.length ? `The likeliest ${rivals.length} of ${count(rival_count)}. ` : "";
  const headings = ["candidate", "for", ...lines.slice(0, evidence).map((line) => line.name)];
  const rows = rivals.map((rival) => [
    el("b", rival.id),
    records[rival.for].id,
    ...rival.values.map(text),
    ...(model ? [rival.weight.toFixed(1), chance(rival.probability), button("Open", () => open(rival.pair))] : []),
  ]);
  return el(
    "section.rivals",
    el("h2", "Rival candidates", el("small", shown + "Marks show where each differs from the record it is a candidate for.")),
    table(model ? [...headings, ">weight", ">probability", ">"] : headings, rows),
  );
}

const opinion = ({ reviewer, verdict, note }) => el("div", el("b", reviewer), ": ", verdict, note && el("small", ` “${note}”`));

function groupErrors(group, verdict) {
  const wrong = verdict === "match" ? group.non_matches : group.matches;
  const errors = ((group.pairs - group.sample) * wrong) / (group.matches + group.non_matches || 1);
  return `about ${count(errors)} ${verdict === "match" ? "false" : "missed"} links`;
}

function groupsCard(groups, open) {
  const outcome = ({ verdict }) => verdict && (verdict === "match" ? "links" : "non-links");
  const rows = groups.map((group, at) => [
    at + 1,
    group.pattern,
    count(group.pairs),
    group.probability.toFixed(2),
    el("span.whole", bar(group.reviewed, group.sample), `${group.reviewed} of ${group.sample}`),
    group.reviewed ? group.matches : "",
    outcome(group) && [el("b", outcome(group)), el("div.soft.whole", groupErrors(group, group.verdict))],
    button(group.verdict ? "Change" : group.reviewed < group.sample ? "Review sample" : "Decide", () => open(at + 1)),
  ]);
  const headings = ["group", "agreement pattern", ">pairs", ">mean probability", "sample read", ">matches", "decided as", ">"];
  return el("section", table(headings, rows));
}

function groupDecision(group) {
  return el(
    "section.end",
    el("h2", `${group.matches} of the ${group.reviewed} pairs in the sample are matches`),
    el("p", `Decide the group's other ${count(group.pairs - group.sample)} pairs at once.`),
    el("p", el("kbd", "M"), ` links them, which makes ${groupErrors(group, "match")}.`),
    el("p", el("kbd", "N"), ` leaves them unlinked, which makes ${groupErrors(group, "non-match")}.`),
  );
}

function disputesCard(list, open) {
  const problems = { disputed: "reviewers disagree", unsure: "unsure", conflict: "contradicts a later verdict" };
  const rows = list.map((each) => [
    each.ids.join(" and "), problems[each.problem], each.opinions.map(opinion), button("Settle", () => open(each.pair)),
  ]);
  return el("section", table(["pair", "why", "verdicts", ">"], rows));
}

function auditCards(audit, results) {
  const row = (name, x) => [
    name, count(x.model), el("b", count(x.estimate)), interval(x), count(x.after_review.estimate), interval(x.after_review),
  ];
  const strata = audit.strata.map((each) => [
    each.decision, each.probability, count(each.pairs), each.reviewed, each.errors, count(each.model, 1), count(each.estimate), interval(each),
  ]);
  const totals = el(
    "section",
    el("h2", "Audit", el("small", `${count(audit.reviewed)} of ${count(audit.size)} pairs read, ${audit.unsure} of them unsure`)),
    table(
      ["", ">model, before review", ">audit", ">95% interval", ">left after review", ">95% interval"],
      [row("False links", audit.false_links), row("Missed links among the pairs kept", audit.missed_links)],
    ),
    el("p.soft", `No sample of candidates can see a match that was never compared or kept. The model expects ${count(results.estimated_never_compared)} of those.`),
  );
  const headings = ["decision", "probability", ">pairs", ">read", ">wrong", ">model", ">audit", ">95% interval"];
  return [totals, el("section", el("h2", "Errors in each stratum"), table(headings, strata))];
}

function resultsCards(results) {
  const review = results.review ?? { decisions: 0, links_added: 0, links_removed: 0, groups: [] };
  const figure = (value, name) => el("div", el("b", count(value)), el("small", name));
  const figures = el(
    "section",
    el(
      "div.figures",
      figure(results.links, "links"),
      figure(review.decisions, "decisions"),
      figure(review.links_added, "links added"),
      figure(review.links_removed, "links removed"),
      figure(results.estimated_false_links, "false links, by the model"),
      figure(results.estimated_missed_links, "missed links, by the model"),
    ),
  );
  const [totals, strata] = review.audit
    ? auditCards(review.audit, results)
    : [null, el("section", el("h2", "Audit"), el("p", "Review the audit queue to measure the errors without relying on the model."))];
  const sizes = el(
    "section",
    el("h2", "Margin to expect from an audit", el("small", "half the interval's width")),
    table([">pairs read", ">false links", ">missed links"], results.sizes.map((x) => [count(x.size), count(x.false_links), count(x.missed_links)])),
    el("p.soft", "Start with --audit N or --margin M to change the size. Verdicts already given still count."),
  );
  const groups = review.groups.map((each) => [
    each.pattern, each.verdict === "match" ? "links" : "non-links", count(each.unread), `${each.matches} of ${each.sampled}`,
    count(each.errors.estimate), interval(each.errors),
  ]);
  const headings = ["pattern", "decided as", ">pairs not read", ">matches in sample", ">errors", ">95% interval"];
  return [figures, totals, el("div.two", strata, sizes), groups.length > 0 && el("section", el("h2", "Groups"), table(headings, groups))];
}
