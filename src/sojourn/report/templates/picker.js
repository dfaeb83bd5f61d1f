// One patient's view, from the tables that picker.py packs. The address says whose it is.
function withColumns(part) {
  if (part === null || typeof part !== "object") return part;
  if (typeof part.kind === "string") return unpacked(part);
  for (const key of Object.keys(part)) part[key] = withColumns(part[key]);
  return part;
}

const held = withColumns(JSON.parse(document.getElementById("patients").textContent));
const when = (time) => (held.clock ? `at ${held.clock}${time}` : `on ${time}`);
const [choose, previous, next, find, names, position, chosen, everyone] =
  ["choose", "previous", "next", "find", "names", "place", "chosen", "everyone"].map((id) => document.getElementById(id));
const places = new Map(held.ids.map((id, place) => [id, place]));
const MOST_SUGGESTED = 50;
const MOST_SPELLS_SAID = 8;
const FIGURES_AT_A_TIME = 8;
const PRINTED_COLUMNS = 12;
const roster = everyone && tableOf(Object.values(held.index), "All patients", "index");
let [current, firstOutcome] = [0, 0];

// A way to take one patient's rows from any column of a part.
function rowsOf(part, place) {
  const end = (part.ends ??= summed(part.counts))[place];
  return (column) => ({ ...column, values: column.values.slice(end - part.counts[place], end) });
}

const blanks = (count) => Array(count).fill(null);
const dots = (xs, ys, chosen = () => true) => xs.flatMap((x, row) => (ys[row] !== null && chosen(row) ? [[[x, ys[row]]]] : []));
const said = ({ kind, values }, row) => written(kind, values[row]);

function titled(title, whose, columns, className = "") {
  return element("div", className, element("h3", "", title), tableOf(columns, `${whose}: ${title}`));
}

// Columns that are alike for each outcome, as one table with a row for each outcome and time.
function stacked(outcomes, groups, time) {
  const repeated = (values) => ({ name: "Outcome", kind: "text", values });
  const kinds = new Map(groups.flat().map(({ name, kind }) => [name, kind]));
  const count = groups[0][0].values.length;
  const columns = [...kinds].map(([name, kind]) =>
    ({ name, kind, values: groups.flatMap((group) => group.find((each) => each.name === name)?.values ?? blanks(count)) }));
  const when = time ? [{ ...time, values: groups.flatMap(() => time.values) }] : [];
  return [repeated(outcomes.flatMap((name) => Array(count).fill(name))), ...when, ...columns];
}

function recordOf(place) {
  const own = rowsOf(held.visits, place);
  const [[time], [state], outcomes, terms] = ["time", "state", "outcomes", "terms"].map((key) => held.visits[key].map(own));
  const coming = held.forecast?.counts[place] ? rowsOf(held.forecast, place) : null;
  const ahead = coming && { time: coming(held.forecast.time[0]), outcomes: held.forecast.outcomes.map((group) => group.map(coming)) };
  const whose = `${held.noun} ${held.ids[place]}`;
  const axis = { ...time, whose, limits: extent([...time.values, ...(ahead?.time.values ?? [])], 0.04) };
  const states = held.staged ? [{ ...state, kind: "text", values: state.values.map((each) => held.states[each - 1]) }] : [];
  return { whose, time, axis, state, states, outcomes, terms, ahead };
}

function byState({ time, state }, values, named) {
  if (!held.staged) return [{ colour: held.inks.plain, width: 7, name: "Recorded", strokes: dots(time.values, values) }];
  return held.states.map((name, at) =>
    ({ colour: held.colours[at], width: 8, name: named && name, strokes: dots(time.values, values, (row) => state.values[row] === at + 1) }));
}

function stateFigure(record) {
  const { time, axis, state, states } = record;
  const rows = state.values.map((each) => each - 1);
  const path = { colour: held.inks.plain, width: 1, strokes: [dots(time.values, rows).flat()] };
  const marks = [path, ...byState(record, rows, false)];
  const height = 1.2 * Math.max(held.states.length, 3);
  return sketch({ title: "State", description: pathOf(record), time: axis, names: held.states, marks, height, columns: [time, ...states] });
}

function outcomeFigure(record, at) {
  const { time, axis, states, ahead } = record;
  const [outcome, group] = [record.outcomes[at], ahead?.outcomes[at] ?? []];
  const names = held.levels[outcome.name];
  const values = names ? outcome.values.map((text) => (text ? names.indexOf(text) : null)) : outcome.values;
  const [later, [mean, low, high]] = [ahead?.time.values ?? [], group.map((each) => each.values)];
  const marks = [{ colour: held.inks.plain, width: 1, strokes: [dots(time.values, values).flat()].filter((each) => each.length) }];
  if (high) {
    const ranges = later.flatMap((x, row) => (high[row] === null ? [] : [[[x, low[row]], [x, high[row]]]]));
    marks.push({ colour: held.inks.range, width: 7, name: "9 times in 10", strokes: ranges });
    marks.push({ colour: held.inks.expected, width: 6, name: "Expected", strokes: dots(later, mean) });
  }
  marks.push(...byState(record, values, true));
  const columns = [
    { ...time, values: [...time.values, ...later] },
    ...[outcome, ...states].map((each) => ({ ...each, values: [...each.values, ...blanks(later.length)] })),
    ...group.map((each) => ({ ...each, values: [...blanks(time.values.length), ...each.values] })),
  ];
  const last = values.findLastIndex((value) => value !== null);
  const description = last < 0 ? "Never recorded." : `Last ${said(outcome, last)}, ${when(said(time, last))}.`;
  const limits = extent([...values, ...(high ? [...low, ...high] : [])], 0.1);
  return sketch({ title: outcome.name, description, time: axis, limits, names, marks, columns });
}

function termFigure({ time, axis }, term) {
  const points = dots(time.values, term.values);
  const steps = points.flatMap(([[x, y]], row) => [[x, points[row - 1]?.[0][1] ?? y], [x, y]]);
  const marks = [{ colour: held.inks.plain, width: 1.5, strokes: [steps] }, { colour: held.inks.plain, width: 5, strokes: points }];
  const description = `From ${points[0][0][1]} to ${points.at(-1)[0][1]}.`;
  return sketch({ title: term.name, description, time: axis, limits: extent(term.values, 0.1), marks, columns: [time, term], height: 4 });
}

function pathOf({ time, state }) {
  const starts = state.values.flatMap((each, row) => (each === state.values[row - 1] ? [] : [row]));
  const told = starts.slice(-MOST_SPELLS_SAID).map((row) =>
    state.values[row] > held.living ? `death ${when(said(time, row))}` : `state ${state.values[row]} from ${held.clock}${said(time, row)}`);
  return `${told.length < starts.length ? "The likeliest path ends" : "The likeliest path is"} ${told.join(", then ")}.`;
}

const varies = ({ kind, values }) => kind === "number" && new Set(values.filter((value) => value !== null)).size > 1;

function opening(record, place) {
  const { visits, last, state, sure, subtype, placed, event } = held.index;
  const [count, then] = [visits.values[place], when(said(last, place))];
  const number = state ? held.states.indexOf(state.values[place]) + 1 : 0;
  const sentences = [number > held.living ? `Died ${then}.` : `${count} visit${count === 1 ? "" : "s"}, the last ${then}.`];
  if (number && number <= held.living) {
    const marks = held.meanings[number - 1];
    sentences.push(`Then in state ${number} (probability ${said(sure, place)})${marks && `, which has ${marks}`}.`);
  }
  if (held.staged && record.time.values.length) sentences.push(pathOf(record));
  if (event?.values[place]) sentences.push(`Event: ${said(event, place)}.`);
  if (subtype) sentences.push(`The likeliest subtype is ${said(subtype, place)} (probability ${said(placed, place)}).`);
  for (const term of record.terms.filter((each) => !varies(each))) {
    const row = term.values.findLastIndex((value) => value !== null);
    if (row >= 0) sentences.push(`${term.name}: ${said(term, row)}.`);
  }
  const note = held.notes[place] ? [element("p", "", element("span", "flag", "Outlying"), ` ${held.notes[place]}`)] : [];
  return [element("p", "", sentences.join(" ")), ...note];
}

function figures(record) {
  if (!record.time.values.length) return [];
  const outcomes = held.visits.drawn ? record.outcomes : [];
  const pair = element("div", "pair");
  const draw = () => pair.replaceChildren(
    ...(held.staged ? [stateFigure(record)] : []),
    ...record.terms.filter(varies).map((term) => termFigure(record, term)),
    ...outcomes.slice(firstOutcome, firstOutcome + FIGURES_AT_A_TIME).map((_, at) => outcomeFigure(record, firstOutcome + at)));
  draw();
  if (outcomes.length <= FIGURES_AT_A_TIME) return [pair];
  const menu = element("select", "", ...outcomes.map(({ name }, at) => new Option(name, at, false, at === firstOutcome)));
  menu.addEventListener("change", () => ((firstOutcome = menu.selectedIndex), draw()));
  return [element("label", "tools large screen", `Draw ${FIGURES_AT_A_TIME} of the ${outcomes.length} outcomes, from`, menu), pair];
}

function chances(place, whose) {
  const parts = [["Risks, from the last visit", held.risks], ["What may come next", held.staged && held.coming]];
  return parts.filter(([, part]) => part?.counts?.[place]).map(([title, part]) => titled(title, whose, part.columns.map(rowsOf(part, place))));
}

function tables({ whose, time, states, outcomes, terms, ahead }, place) {
  const visits = [time, ...states, ...terms, ...outcomes];
  const one = (column) => ({ ...column, values: [column.values[place]] });
  const effects = (held.effects ?? []).map(({ heading, names, outcomes }) =>
    titled(heading, whose, stacked(names, outcomes.map((group) => group.map(one)))));
  const forecast = ahead ? [titled("Forecast", whose, stacked(outcomes.map(({ name }) => name), ahead.outcomes, ahead.time))] : [];
  return [titled("Visits", whose, visits, visits.length > PRINTED_COLUMNS ? "screen" : ""), ...forecast, element("div", "pair", ...effects)];
}

function neighbour(step) {
  const listed = roster?.listed() ?? [];
  return listed[listed.findIndex(({ row }) => row === current) + step]?.row;
}

function tellPosition() {
  const listed = roster?.listed() ?? [];
  const at = listed.findIndex(({ row }) => row === current) + 1;
  position.textContent = `${held.noun} ${held.ids[current]}${at ? `: ${at.toLocaleString("en")} of ${listed.length.toLocaleString("en")}` : ""}`;
  [previous.ariaDisabled, next.ariaDisabled] = [-1, 1].map((step) => neighbour(step) === undefined);
}

function show(id) {
  for (const axis of chosen.querySelectorAll(".across")) resized.unobserve(axis);
  const name = Object.assign(element("h3", "", `${held.noun} ${id}`), { tabIndex: -1 });
  if (!places.has(id)) {
    position.textContent = "";
    return chosen.replaceChildren(name, element("p", "", "This report holds no view of that patient."));
  }
  const record = recordOf((current = places.get(id)));
  const likely = element("div", "pair", ...chances(current, record.whose));
  chosen.replaceChildren(name, ...opening(record, current), likely, ...figures(record), ...tables(record, current));
  tellPosition();
}

function follow() {
  const id = new URLSearchParams(location.hash.slice(1)).get("patient");
  // A link to a section leaves the view as it is.
  if (id !== null || !location.hash || !chosen.firstChild) show(id ?? held.ids[0]);
  if (id === null || choose.contains(document.activeElement)) return;
  chosen.firstChild.focus({ preventScroll: true });
  choose.previousElementSibling.scrollIntoView();
}

function go(place) {
  if (place !== undefined) location.hash = addressOf(held.ids[place]);
}

function matches() {
  const wanted = find.value.trim().toLowerCase();
  const all = held.ids.filter((id) => id.toLowerCase().includes(wanted));
  return all.sort((a, b) => (b.length === wanted.length) - (a.length === wanted.length));
}

// Sentences name patients in quotation marks, or after their column's name where they give a row.
function linkMentions(node) {
  const noun = held.column.replace(/[^\p{L}\p{N}]/gu, ".");
  const mention = new RegExp(`(?<=patients? (?:'[^']*'(?:, | and ))*')[^']+(?=')|(?<=\\b${noun} )[^,']+(?=, )`, "giu");
  for (const { 0: id, index } of [...node.data.matchAll(mention)].reverse().filter(([id]) => places.has(id))) {
    const named = node.splitText(index);
    named.splitText(id.length);
    named.replaceWith(Object.assign(element("a", "", id), { href: addressOf(id) }));
  }
}

for (const each of document.querySelectorAll(".answers :is(dd, strong), .cautions li")) {
  for (const node of [...each.childNodes]) if (node.nodeType === Node.TEXT_NODE) linkMentions(node);
}
previous.addEventListener("click", () => go(neighbour(-1)));
next.addEventListener("click", () => go(neighbour(1)));
find.addEventListener("input", () => names.replaceChildren(...matches().slice(0, MOST_SUGGESTED).map((id) => new Option(id))));
find.addEventListener("change", () => {
  const [id] = matches();
  if (id === undefined) position.textContent = "No identifier here matches.";
  else if (find.value.trim()) go(places.get(id));
  if (id !== undefined) find.value = "";
});
everyone?.append(roster);
for (const event of ["input", "click"]) everyone?.addEventListener(event, tellPosition);
// A link to the patient who is already shown changes no address, but must still lead there.
addEventListener("click", ({ target }) => target.closest("a")?.hash === location.hash && follow());
addEventListener("hashchange", follow);
follow();
