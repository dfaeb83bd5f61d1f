// Figures of one patient, which are too many to draw beforehand. They are built as parts.html
// builds the others, so they are read and saved in the same way.
const YEAR = 365.25;

function extent(values, margin) {
  const known = values.filter((value) => value !== null);
  const [low, high] = [known.reduce((a, b) => Math.min(a, b), Infinity), known.reduce((a, b) => Math.max(a, b), -Infinity)];
  const room = margin * (high - low) || Math.abs(high) / 10 || 1;
  return known.length && (low || high) ? [low - room, high + room] : [-0.1, 1.1];
}

function roundTicks([low, high], most, kind) {
  if (kind === "date" && high - low > 2 * YEAR) {
    const years = roundTicks([1970 + low / YEAR, 1970 + high / YEAR], most, "number").filter(([year]) => Number.isInteger(year));
    return years.map(([year, text]) => [Date.UTC(year) / DAY, text]);
  }
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const round = power * [1, 2, 5, 10].find((factor) => power * factor * most >= high - low);
  const step = kind === "date" ? Math.max(round, 1) : round;
  const first = Math.ceil(low / step);
  const values = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => +((first + n) * step).toPrecision(12));
  return values.map((value) => [value, kind === "date" ? written(kind, value).replace(/ (?=\d{4})/, "\n") : written(kind, value)]);
}

// Each mark is a pen's `strokes`, each a list of points. The y axis has `limits`, or `names` from 0.
function sketch({ title, description, time, limits, names, marks, columns, height = 6 }) {
  const up = names ? [names.length - 0.5, -0.5] : limits;
  const left = (value) => Math.round((SIDE * (value - time.limits[0])) / (time.limits[1] - time.limits[0]));
  const top = (value) => Math.round((SIDE * (up[1] - value)) / (up[1] - up[0]));
  const label = (side, place, ...content) => {
    const made = element("span", "", ...content);
    made.style[side] = `${(100 * place) / SIDE}%`;
    return made;
  };
  const rows = names ? [...names.entries()] : roundTicks(limits, 4, "number");
  const down = element("div", names ? "down named" : "down", ...rows.map(([value, text]) => label("top", top(value), element("b", "", text))));
  down.style.height = `${height}rem`;
  const grid = { colour: getComputedStyle(document.body).getPropertyValue("--grid"), width: 1, strokes: rows.map(([y]) => time.limits.map((x) => [x, y])) };
  const drawn = marks.filter(({ strokes }) => strokes.length);
  const paths = [grid, ...drawn].map(({ colour, width, strokes }) => {
    const d = strokes.map((points) => `M${points.map(([x, y]) => `${left(x)} ${top(y)}`).join("L")}h.1`).join("");
    return shape("path", { class: "line", stroke: colour, "stroke-width": width, d });
  });
  const keys = drawn.filter(({ name }) => name).map(({ name, colour, strokes }) => {
    const patch = element("i", strokes[0].length > 1 ? "" : "dots");
    patch.style.color = colour;
    return element("span", "key", patch, name);
  });
  const chart = element("div", "chart",
    element("div", "measure"),
    down,
    element("div", "plot floor", shape("svg", { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none" }, ...paths)),
    element("div", "across", ...roundTicks(time.limits, 6, time.kind).map(([value, text]) => label("left", left(value), text))),
    element("div", "under", time.kind === "date" ? "" : time.name),
    element("div", "keys", ...keys));
  Object.assign(chart, { role: "img", ariaLabel: `${title}. ${description}` });
  const figure = element("figure", "", element("h3", "", title), chart);
  const readings = { columns, x: columns[0].values.map(left) };
  enliven(chart, `${time.whose}: ${title}`, () => readings);
  return figure;
}
