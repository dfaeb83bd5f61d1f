// Everything from the data goes in as text, never as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// The subject tells a screen reader one figure's buttons from the next one's.
function button(text, subject, action) {
  const made = element("button", "", text);
  if (subject) made.ariaLabel = `${text}: ${subject}`;
  made.addEventListener("click", action);
  return made;
}

function download(blob, name, ending) {
  const stem = name.toLowerCase().match(/[\p{L}\p{N}]+/gu)?.join("-").slice(0, 80) ?? "sojourn";
  const href = URL.createObjectURL(blob);
  Object.assign(element("a"), { href, download: `${stem}.${ending}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// As in the command's files, text that a spreadsheet would run gets a leading apostrophe.
function saveCsv(rows, name) {
  const runs = (cell) => /^([\t\r]|\s*[=+\-@])/.test(cell) && !/^[+-]?\d+\.?\d*(e[+-]?\d+)?$/.test(cell);
  const quoted = (cell) => `"${runs(cell) ? "'" : ""}${cell.replaceAll('"', '""')}"`;
  const lines = rows.map((row) => `${row.map(quoted).join(",")}\r\n`);
  download(new Blob(["\ufeff", ...lines], { type: "text/csv" }), name, "csv");
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Each line of a text as the browser broke it, with its box.
function linesOf(node) {
  const [range, lines] = [document.createRange(), []];
  for (const { 0: letter, index } of node.data.matchAll(/[^\n]/gu)) {
    range.setStart(node, index);
    range.setEnd(node, index + letter.length);
    const [box, last] = [range.getBoundingClientRect(), lines.at(-1)];
    if (last && box.top < last.box.bottom - box.height / 2) last.text += letter;
    else if (letter.trim() && box.height) lines.push({ text: letter, box });
  }
  return lines;
}

// The figure as one SVG in plain pixels: its title, marks, labels and legend.
function drawing(chart, title) {
  const copy = chart.cloneNode(true);
  copy.querySelector(".spot")?.remove();
  const sheet = element("div", "saving", element("h3", "", title), copy);
  sheet.firstChild.style.cssText = `margin:0 0 .5rem;color:var(--ink);forced-color-adjust:none`;
  document.body.append(sheet);
  fitLabels(copy);
  const page = sheet.getBoundingClientRect();
  const round = (value) => +value.toFixed(1);
  const at = ({ left, top, width, height }) =>
    ({ x: round(left - page.left), y: round(top - page.top), width: round(width), height: round(height) });
  const [width, height] = [Math.ceil(page.width), Math.ceil(page.height)];
  const font = getComputedStyle(sheet).fontFamily;
  const whole = shape("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": font });
  whole.append(shape("title", {}, title), shape("desc", {}, chart.ariaLabel), shape("rect", { width, height, fill: "#fff" }));

  const plot = at(copy.querySelector(".plot").getBoundingClientRect());
  const scaled = (_, x, y) => `${round(plot.x + (x * plot.width) / SIDE)} ${round(plot.y + (y * plot.height) / SIDE)}`;
  const pen = { fill: "none", "stroke-linecap": "round", "stroke-linejoin": "round" };
  for (const path of copy.querySelectorAll("path")) {
    const { style, ...own } = Object.fromEntries([...path.attributes].map(({ name, value }) => [name, value]));
    if (style) own["stroke-width"] = getComputedStyle(path).strokeWidth;
    whole.append(shape("path", { ...(own.stroke && pen), ...own, d: own.d.replace(/(-?\d+) (-?\d+)/g, scaled) }));
  }
  if (copy.querySelector(".floor")) {
    const floor = round(plot.y + plot.height);
    const ticks = [...copy.querySelectorAll(".across span")].map((tick) => `M${at(tick.getBoundingClientRect()).x} ${floor}v4`);
    const stroke = getComputedStyle(copy).getPropertyValue("--faint");
    whole.append(shape("path", { d: `M${plot.x} ${floor}h${plot.width}${ticks.join("")}`, stroke }));
  }
  for (const patch of copy.querySelectorAll(".key i, .backed")) {
    const [box, { color, opacity }] = [at(patch.getBoundingClientRect()), getComputedStyle(patch)];
    const dashes = { "stroke-dasharray": patch.matches(".dashed") ? "3 3" : "none", "stroke-width": box.height };
    const fill = patch.matches(".backed") ? "#fff" : color;
    whole.append(
      patch.matches(".line")
        ? shape("path", { d: `M${box.x} ${box.y}h${box.width}`, stroke: color, opacity, ...dashes })
        : shape("rect", { ...box, fill, opacity, rx: patch.matches(".dots") ? box.width / 2 : 0 }),
    );
  }
  const texts = document.createTreeWalker(sheet, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const { color, fontSize, fontWeight, visibility } = getComputedStyle(texts.currentNode.parentElement);
    for (const { text, box } of visibility === "hidden" ? [] : linesOf(texts.currentNode)) {
      const { x, y, height } = at(box);
      const style = { fill: color, "font-size": fontSize, "font-weight": fontWeight };
      whole.append(shape("text", { x, y: round(y + 0.8 * height), ...style }, text));
    }
  }
  sheet.remove();
  // XML has no way to write a control character.
  return { width, height, source: new XMLSerializer().serializeToString(whole).replace(/[\0-\x08\v\f\x0e-\x1f]/g, " ") };
}

function saveSvg(chart, title) {
  download(new Blob([drawing(chart, title).source], { type: "image/svg+xml" }), title, "svg");
}

async function savePng(chart, title) {
  const { width, height, source } = drawing(chart, title);
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(source)}` });
  await image.decode();
  // Sharp in print, but within the largest canvas that a phone allows.
  const scale = Math.min(3, Math.sqrt(16e6 / (width * height)));
  const canvas = Object.assign(element("canvas"), { width: width * scale, height: height * scale });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((blob) => download(blob, title, "png"));
}
