"use strict";
// Everything from the data goes in as text, never as markup.
const held = JSON.parse(document.getElementById("patients").textContent);
const [menu, find, chosen] = ["patient", "find", "chosen"].map((id) => document.getElementById(id));
const MOST_LISTED = 1000;
const MOST_SPELLS_SAID = 8;
const ROWS_IN_VIEW = 11;
const PLACES = [...Array(12).keys()];

function table(title, headings, rows) {
  const row = (tag, cells) =>
    element("tr", "", ...cells.map((cell, place) => element(tag, place ? "n" : "", cell)));
  const body = element("tbody", "", ...rows.map((cells) => row("td", cells)));
  const whole = element("table", "", element("thead", "", row("th", headings)), body);
  const frame = Object.assign(element("div", "scroll", whole), { tabIndex: 0 });
  const more = element("p", "aside screen", `${rows.length} rows. Scroll the table for the rest.`);
  return element("div", "", element("h3", "", title), frame, rows.length > ROWS_IN_VIEW ? more : "");
}

function path(patient) {
  const strip = element("div", "strip");
  for (const [state, length] of patient.spells) {
    const part = element("span", "", patient.spells.length <= 30 ? state : "");
    const [background, color] = held.colours[state - 1];
    Object.assign(part.style, { flexGrow: length, background, color, height: "2rem" });
    strip.append(part);
  }
  const latest = patient.spells.slice(-MOST_SPELLS_SAID);
  const said = latest.map(([state, , time]) => `state ${state} from ${held.clock}${time}`);
  const opening = latest.length < patient.spells.length ? "Its last stays" : "The likeliest path";
  const text = `${opening}: ${said.join(", then ")}.`;
  strip.role = "img";
  strip.ariaLabel = text;
  const ends = [patient.spells[0][2], patient.end].map((time) => element("span", "", held.clock + time));
  return [strip, element("p", "ends aside", ...ends), element("p", "", text)];
}

// Each name with its estimate and range, to the same decimal places unless the range is whole.
function triples(names, values) {
  const decimals = (value) =>
    typeof value === "number" ? PLACES.find((n) => +value.toFixed(n) === value) ?? 12 : 0;
  const fixed = (value, places) =>
    typeof value === "number" ? value.toFixed(places).replace("-", "\u2212") : (value ?? "not determined");
  return names.map((name, place) => {
    const [middle, low, high] = values.slice(3 * place, 3 * place + 3);
    const places = Math.max(...[middle, low, high].map(decimals));
    const whole = Number.isInteger(low) && Number.isInteger(high);
    const ends = [low, high].map((end) => fixed(end, whole ? 0 : places));
    return [name, fixed(middle, places), low === null ? "" : ends.join(" to ")];
  });
}

// A table for each term.
function effects(patient) {
  const rows = triples(held.effects.map(([, outcome]) => outcome), patient.effects);
  return [...new Set(held.effects.map(([heading]) => heading))].map((heading) => {
    const own = rows.filter((_, place) => held.effects[place][0] === heading);
    return table(heading, ["Outcome", "Beyond the typical", "95% interval"], own);
  });
}

// A table for each outcome or for each time ahead, whichever makes fewer.
function forecasts(patient) {
  const [outcomes, times] = [held.forecasts, patient.ahead.map((time) => held.clock + time)];
  const rows = triples(times.flatMap(() => outcomes), patient.forecast);
  const headings = ["Expected", "9 times in 10"];
  if (times.length <= outcomes.length) {
    return times.map((time, step) => {
      const own = rows.slice(step * outcomes.length, (step + 1) * outcomes.length);
      return table(`Forecast for ${time}`, ["Outcome", ...headings], own);
    });
  }
  return outcomes.map((outcome, place) => {
    const own = times.map((time, step) => [time, ...rows[step * outcomes.length + place].slice(1)]);
    return table(`Forecast of ${outcome}`, ["When", ...headings], own);
  });
}

function show() {
  const patient = held.patients[menu.value];
  if (!patient) return chosen.replaceChildren(element("p", "", "No identifier here matches."));
  const tables = element("div", "pair");
  if (patient.forecast) tables.append(...forecasts(patient));
  if (patient.dead) {
    const rows = patient.ahead.map((time, step) => [held.clock + time, patient.dead[step]]);
    tables.append(table("Chance of having died", ["By", "Chance"], rows));
  }
  if (patient.effects) tables.append(...effects(patient));
  const name = element("strong", "", `${held.noun} ${patient.id}`);
  const visits = `${patient.visits} visit${patient.visits === 1 ? "" : "s"}`;
  const seen = `At the last visit, state ${patient.state} has probability ${patient.sure}`;
  const now = `: ${visits}. ${patient.died ? `Died at ${held.clock}${patient.end}` : seen}. `;
  chosen.replaceChildren(element("p", "", name, now, patient.note || ""), ...path(patient), tables);
}

function list() {
  const wanted = find.value.trim().toLowerCase();
  const named = held.patients.map((patient, place) => [patient.id.toLowerCase(), place]);
  const exact = named.filter(([id]) => id === wanted);
  const matches = exact.concat(named.filter(([id]) => id !== wanted && id.includes(wanted)));
  const options = matches.slice(0, MOST_LISTED).map(([, at]) => new Option(held.patients[at].id, at));
  if (matches.length > MOST_LISTED) {
    options.push(Object.assign(new Option("Use Find for the rest", ""), { disabled: true }));
  }
  menu.replaceChildren(...options);
  show();
}

menu.addEventListener("change", show);
find.addEventListener("input", list);
list();
