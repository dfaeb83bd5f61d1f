const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const DAY = 86400000;
// Shorter tables are taken in at a glance, so get no sorting or no filter.
const SORTED_FROM = 6;
const FILTERED_FROM = 20;
const ROWS_AT_A_TIME = 200;
const alphabetical = new Intl.Collator("en", { numeric: true });

function summed(steps) {
  let total = 0;
  return steps.map((step) => (total += step));
}

// A column as readings.py packs it, with a value for each row.
function unpacked({ name, kind, values, steps, levels }) {
  return { name, kind, values: steps ? summed(steps) : levels ? values.map((code) => levels[code] ?? null) : values };
}

// A value as a reader would write it.
function written(kind, value) {
  if (value === null || typeof value === "string") return value ?? "";
  if (kind === "share") return value < 1 ? "<1%" : value > 99 ? ">99%" : `${Math.round(value)}%`;
  if (kind === "date") {
    const date = new Date(value * DAY);
    return `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]} ${date.getUTCFullYear()}`;
  }
  // No comma below 10,000, where the number may be a year.
  const options = { maximumFractionDigits: 20, useGrouping: Math.abs(value) >= 1e4 };
  return value.toLocaleString("en", options).replace("-", "\u2212");
}

// And as a spreadsheet would read it.
function stored(kind, value) {
  if (value === null) return "";
  if (kind === "date") return new Date(value * DAY).toISOString().slice(0, 10);
  return kind === "share" ? `${value}%` : String(value);
}

const addressOf = (patient) => `#patient=${encodeURIComponent(patient)}`;

// A cell of the page as it is stored, followed by its interval if it has one.
function storedCell(cell) {
  const text = cell.dataset.value ?? cell.textContent.trim();
  const date = text.match(/^(\d\d?) ([A-Z][a-z]{2}) (\d{4})$/);
  if (date && MONTHS.includes(date[2])) return [stored("date", Date.UTC(date[3], MONTHS.indexOf(date[2]), date[1]) / DAY)];
  if (!cell.matches(".n")) return [text];
  const bare = (part) => part.replace(/,(?=\d{3})/g, "").replaceAll("\u2212", "-");
  const parts = cell.querySelector(".range") ? text.slice(0, -1).split(" (") : [text];
  return parts.flatMap((part, place) => (place ? part.split(/ to | or more/) : part)).map(bare);
}

// Numbers by size, then text, and blanks last either way.
function compared(first, second, direction) {
  if (!first || !second) return !first - !second;
  const [a, b] = [first, second].map((text) => Number(text.replace(/^[<>]|(%|\*| to .*| \u00b1 .*)$/g, "")));
  return direction * (isNaN(a) - isNaN(b) || (isNaN(a) ? alphabetical.compare(first, second) : a - b));
}

// Sorting, filtering and saving for the table in `frame`. Each row has its stored `cells`, the
// `text` that is searched, and a way to `draw` it. Returns a way to ask for the rows as they now stand.
function explore(frame, rows, name, atATime = Infinity) {
  const [headings, body] = [[...frame.querySelectorAll("thead th")], frame.querySelector("tbody")];
  const names = headings.map((heading) => heading.textContent.trim());
  // A table that was cut short says so on its button, and in its file's name.
  const leftOut = Number(frame.dataset.leftOut ?? 0);
  const share = `${rows.length} of ${rows.length + leftOut} rows`;
  const count = Object.assign(element("span"), { role: "status" });
  let [ordered, matching, limit] = [rows, rows, atATime];
  const filter = Object.assign(element("input"), { type: "search", placeholder: "Filter", ariaLabel: `Filter: ${name}` });
  const more = button("Show more", name, () => ((limit *= 5), show()));

  function show() {
    const words = filter.value.toLowerCase().split(/\s+/);
    matching = filter.value ? ordered.filter((row) => words.every((word) => row.text().toLowerCase().includes(word))) : ordered;
    const drawn = document.createDocumentFragment();
    for (const row of matching.slice(0, limit)) drawn.append(row.draw());
    body.replaceChildren(drawn);
    if (matching.length <= limit && document.activeElement === more) frame.focus();
    more.hidden = matching.length <= limit;
    const [shown, all] = [body.rows.length, rows.length].map((each) => each.toLocaleString("en"));
    count.textContent = shown === all ? "" : `${shown} of ${all} rows`;
  }

  function sort(heading, place) {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    for (const each of headings) each.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    ordered = [...rows].sort((a, b) => compared(a.cells[place][0], b.cells[place][0], direction));
    show();
  }

  function save() {
    const parts = names.map((each, place) =>
      rows.some((row) => row.cells[place].length > 1) ? [each, `${each}, lower`, `${each}, upper`] : [each]);
    const line = (row) => parts.flatMap((own, place) => own.map((_, part) => row.cells[place][part] ?? ""));
    saveCsv([parts.flat(), ...matching.map(line)], leftOut ? `${share} of ${name}` : name);
  }

  const index = frame.matches(".index");
  if (index || rows.length >= SORTED_FROM) {
    headings.forEach((each, place) => each.replaceChildren(button(names[place], "", () => sort(each, place))));
  }
  const tools = element("div", "tools screen", button(leftOut ? `Save CSV of these ${share}` : "Save CSV", name, save), more, count);
  frame.after(tools);
  filter.addEventListener("input", show);
  if (index) frame.before(element("div", "tools large screen", filter, count));
  else if (rows.length >= FILTERED_FROM) tools.prepend(filter);
  show();
  return () => matching;
}

// A table of unpacked columns, with the rows that it has `listed`.
function tableOf(columns, name, className = "") {
  const aligned = ({ kind }) => (kind === "number" || kind === "share" ? "n" : "");
  const headings = columns.map((each) => Object.assign(element("th", aligned(each), each.name), { scope: "col" }));
  const table = element("table", "", element("thead", "", element("tr", "", ...headings)), element("tbody"));
  const frame = Object.assign(element("div", `scroll long ${className}`, table), { tabIndex: 0 });
  const content = ({ kind, values }, row) =>
    kind === "patient" ? Object.assign(element("a", "", values[row]), { href: addressOf(values[row]) }) : written(kind, values[row]);
  const rows = (columns[0]?.values ?? []).map((_, row) => ({
    row,
    cells: columns.map(({ kind, values }) => [stored(kind, values[row])]),
    text() {
      return (this.said ??= columns.map(({ kind, values }) => written(kind, values[row])).join(" "));
    },
    draw: () => element("tr", "", ...columns.map((each) => element("td", aligned(each), content(each, row)))),
  }));
  const whole = element("div", "", frame);
  return Object.assign(whole, { listed: explore(frame, rows, name, ROWS_AT_A_TIME) });
}

let heading = document.querySelector("h1").textContent;
for (const each of document.querySelectorAll("h2, h3, summary, .scroll")) {
  if (!each.matches(".scroll")) heading = each.textContent.trim();
  else {
    const rows = [...each.querySelectorAll("tbody tr")].map((row) => ({
      cells: [...row.cells].map(storedCell),
      text: () => [...row.cells].map((cell) => cell.textContent).join(" "),
      draw: () => row,
    }));
    explore(each, rows, heading);
  }
}
