// The side of a figure's SVG in its own units, as in inline.py.
const SIDE = 10000;
const reading = document.getElementById("reading");
const spot = element("div");

function stopReading() {
  reading.replaceChildren();
  spot.remove();
}

// Mark a row's place in the figure, and give its values above it.
function readOut(plot, { columns, x, y }, row) {
  const known = columns.filter(({ values }) => values[row] !== null && values[row] !== "");
  const line = ({ name, kind, values }) => element("div", "", `${name}: `, element("b", "", written(kind, values[row])), " ");
  reading.replaceChildren(...known.map(line));
  const [left, top] = [x, y].map((places) => (places ? places[row] / SIDE : 0));
  spot.className = `screen spot ${x && y ? "point" : y ? "row" : ""}`;
  spot.style.cssText = `left:${left * 100}%;top:${top * 100}%;${x ? "" : "right:0;"}${y ? "" : "bottom:0"}`;
  plot.append(spot);
  const [box, page] = [plot, reading.parentElement].map((each) => each.getBoundingClientRect());
  const middle = box.left - page.left + (x ? left : 0.5) * box.width;
  const [over, under] = [box.top + top * box.height - reading.offsetHeight - 10, box.top + (y ? top : 1) * box.height + 12];
  reading.style.left = `${Math.max(0, Math.min(middle - reading.offsetWidth / 2, page.width - reading.offsetWidth))}px`;
  reading.style.top = `${(over < 0 ? under : over) - page.top}px`;
}

function nearest(plot, { x, y }, { clientX, clientY }) {
  const box = plot.getBoundingClientRect();
  const distances = (x ?? y).map((_, row) =>
    Math.hypot(x ? box.left + (x[row] / SIDE) * box.width - clientX : 0, y ? box.top + (y[row] / SIDE) * box.height - clientY : 0));
  return distances.indexOf(distances.reduce((a, b) => Math.min(a, b)));
}

// Values under the pointer or a finger, and by the arrow keys. Enter or a click opens a patient.
function readable(chart, plot, readings) {
  let row = -1;
  const last = () => (readings().x ?? readings().y ?? []).length - 1;
  function read(wanted) {
    if (last() < 0 || (wanted === row && plot.contains(spot))) return;
    readOut(plot, readings(), (row = Math.max(0, Math.min(wanted, last()))));
  }
  function open() {
    const patients = readings().columns.find(({ kind }) => kind === "patient");
    if (patients && plot.contains(spot)) location.hash = addressOf(patients.values[row]);
  }
  const point = (event) => last() < 0 || read(nearest(plot, readings(), event));
  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("pointerup", (event) => event.pointerType === "mouse" && !event.button && open());
  plot.addEventListener("pointerleave", (event) => event.pointerType === "touch" || stopReading());
  chart.tabIndex = 0;
  chart.addEventListener("focus", () => chart.matches(":focus-visible") && read(row));
  chart.addEventListener("blur", () => plot.contains(spot) && stopReading());
  chart.addEventListener("keydown", (event) => {
    const leap = Math.ceil(last() / 20);
    const steps = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, PageUp: -leap, PageDown: leap, Home: -Infinity, End: Infinity };
    if (event.key === "Enter") open();
    if (!(event.key in steps) || event.altKey || event.metaKey) return;
    event.preventDefault();
    read(row + steps[event.key]);
  });
}

// Make room for names that wrap, and hide the ticks that would collide, keeping those with a year.
function fitLabels(chart) {
  const down = chart.querySelector(".named");
  if (down) {
    const tallest = Math.max(...[...down.querySelectorAll("b")].map((name) => name.offsetHeight));
    down.style.minHeight = `${down.children.length * (tallest + 1)}px`;
  }
  const ticks = [...chart.querySelectorAll(".across span")];
  thin(ticks.sort((a, b) => b.textContent.includes("\n") - a.textContent.includes("\n")), 4);
  thin([...chart.querySelectorAll(".plot span")], 0);
}

// Hide each text that would come within `gap` pixels of an earlier one. The table has them all.
function thin(texts, gap) {
  const [range, kept] = [document.createRange(), []];
  const hidden = texts.map((text) => {
    range.selectNodeContents(text);
    const box = range.getBoundingClientRect();
    const meets = (other) =>
      box.left < other.right + gap && other.left < box.right + gap && Math.abs(box.top - other.top) < 0.7 * box.height;
    return kept.some(meets) || !kept.push(box);
  });
  texts.forEach((text, place) => (text.style.visibility = hidden[place] ? "hidden" : ""));
}

const resized = new ResizeObserver((entries) =>
  requestAnimationFrame(() => entries.forEach(({ target }) => fitLabels(target.closest(".chart")))));

// Give a figure its values, its table and its ways to be saved.
function enliven(chart, title, readings) {
  readable(chart, chart.querySelector(".plot"), readings);
  resized.observe(chart.querySelector(".across"));
  let table;
  const toggle = button("Table", title, () => {
    if (table) table.hidden = !table.hidden;
    else tools.after((table = tableOf(readings().columns, title)));
    toggle.ariaExpanded = !table.hidden;
  });
  toggle.ariaExpanded = false;
  const saves = [button("Save SVG", title, () => saveSvg(chart, title)), button("Save PNG", title, () => savePng(chart, title))];
  const tools = element("div", "tools screen", toggle, ...saves);
  chart.after(tools);
}

for (const chart of document.querySelectorAll("[data-readings]")) {
  let held;
  function readings() {
    if (held) return held;
    const { columns, x, y } = JSON.parse(chart.dataset.readings);
    return (held = { columns: columns.map(unpacked), x: x && summed(x), y: y && summed(y) });
  }
  const title = chart.closest("figure")?.querySelector("h3")?.textContent ?? chart.dataset.title;
  if (chart.matches(".chart")) enliven(chart, title, readings);
  else readable(chart, chart, readings);
}
addEventListener("keydown", ({ key }) => key === "Escape" && stopReading());
addEventListener("pointerdown", ({ target }) => target.closest(".plot") || stopReading());
addEventListener("resize", stopReading);
addEventListener("hashchange", stopReading);
