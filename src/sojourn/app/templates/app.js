// In a block, so that no name here meets one of the reports' scripts.
{
  const { home, here, limit, tooLarge } = document.body.dataset;
  const one = (selector) => document.querySelector(selector);
  const STOPPED = "Sojourn is not running. Start it again, and use the page that it opens.";
  const PROGRESS_EVERY = 500;
  const RECONNECT_AFTER = 2000;

  function complain(text) {
    one("#busy").textContent = "";
    if (one("#trouble").textContent === text) return;
    one("#trouble").textContent = text;
    one("#trouble").scrollIntoView({ block: "center" });
  }

  // Send a file, or pasted cells. Whatever is in the form goes first, so that it is kept.
  async function send(file, to) {
    if (file.size > Number(limit)) return complain(tooLarge);
    one("#busy").textContent = "Reading the file";
    const body = await file.arrayBuffer().catch(() => null);
    if (!body) return complain("That could not be opened. Choose a file, and not a folder.");
    try {
      const form = one("#choices");
      const base = form ? (await fetch(`${here}choose`, { method: "POST", body: new URLSearchParams(new FormData(form)) })).url : location;
      const headers = { "X-File-Name": encodeURIComponent(file.name ?? "") };
      const reply = await fetch(new URL(to, base), { method: "POST", body, headers });
      if (reply.ok) location.assign(reply.url);
      else complain(await reply.text());
    } catch {
      complain(STOPPED);
    }
  }

  addEventListener("change", ({ target }) => {
    if (target.type !== "file" || !target.files.length) return;
    send(target.files[0], target.dataset.to);
    target.value = "";
  });
  one("#paste, #mend")?.addEventListener("submit", (event) => {
    event.preventDefault();
    send(new Blob([one("#cells").value]), here ? "file/file" : `${home}file`);
  });
  addEventListener("paste", ({ target, clipboardData }) => {
    const text = clipboardData.getData("text");
    if (one("#paste") && target.id !== "cells" && text.includes("\n")) send(new Blob([text]), `${home}file`);
  });

  // A file dropped anywhere starts afresh: it may be another patient's.
  const holdsFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!holdsFiles(event)) return;
    event.preventDefault();
    document.body.classList.add("dragging");
  });
  addEventListener("dragleave", () => document.body.classList.remove("dragging"));
  addEventListener("drop", (event) => {
    if (!holdsFiles(event)) return;
    event.preventDefault();
    document.body.classList.remove("dragging");
    const { files } = event.dataTransfer;
    if (files.length === 1) send(files[0], `${home}file`);
    else complain("Drop one file at a time. For a clinic, put every diary in one table, with a column of patients.");
  });

  // A date field follows the browser's language, which may put the month where the user puts the day.
  function spell(input) {
    if (input.type !== "date") return;
    if (!input.nextElementSibling?.matches("small")) input.after(document.createElement("small"));
    const day = input.valueAsDate?.toLocaleDateString("en-GB", { dateStyle: "long", timeZone: "UTC" });
    input.nextElementSibling.textContent = day ?? "";
  }
  document.querySelectorAll("input").forEach(spell);
  addEventListener("input", ({ target }) => spell(target));

  // To fill in an answer is to choose it.
  addEventListener("input", ({ target }) => target.closest(".answer")?.querySelector("[type=radio]").click());

  addEventListener("click", ({ target }) => {
    if (!target.matches("[data-add], [data-remove]")) return;
    const field = target.closest("fieldset");
    const rows = field.querySelector(".rows");
    const blank = rows.lastElementChild.cloneNode(true);
    for (const input of blank.querySelectorAll("input")) (input.value = ""), spell(input);
    target.closest(".row")?.remove();
    const adding = target.matches("[data-add]");
    if (adding || !rows.children.length) rows.append(blank);
    (adding ? blank.querySelector("input") : field.querySelector("[data-add]")).focus();
  });

  // A frame would be printed in slices. This page has the reports' styles, so it prints a copy.
  if (one("iframe")) {
    let copy;
    one("#print").addEventListener("click", () => print());
    addEventListener("beforeprint", () => {
      copy?.remove();
      document.body.append((copy = one("iframe").contentDocument.querySelector("main").cloneNode(true)));
    });
    addEventListener("afterprint", () => copy.remove());
  }

  function showProgress({ tasks, seconds }) {
    const { label, done, total } = tasks.at(-1) ?? { label: "Starting" };
    if (one("#task").textContent !== label) one("#task").textContent = label;
    if (total) one("progress").value = done / total;
    else one("progress").removeAttribute("value");
    const time = seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
    one("#elapsed").textContent = `${total ? `${done} of ${total} done. ` : ""}${time} so far.`;
  }

  // The first page keeps this tab's work too, so that Back does not lose it.
  if (here) sessionStorage.setItem("work", here);
  const work = sessionStorage.getItem("work");
  async function ask() {
    const status = await fetch(`${work}status`).then((reply) => reply.json()).catch(() => null);
    if (!status) complain(STOPPED);
    else if (one("#trouble").textContent === STOPPED) one("#trouble").textContent = "";
    return status;
  }
  async function follow() {
    const status = await ask();
    if (!status) setTimeout(follow, RECONNECT_AFTER);
    else if (status.running) showProgress(status), setTimeout(follow, PROGRESS_EVERY);
    else location.reload();
  }
  // The server keeps the work for as long as some page holds this connection.
  async function hold() {
    const status = await ask();
    if (one("#earlier")) Object.assign(one("#earlier"), { hidden: !status?.kept }).firstChild.href = work;
    if (!status) setTimeout(hold, RECONNECT_AFTER);
    else if (status.kept) new WebSocket(`ws://${location.host}${work}presence`).onclose = () => setTimeout(hold, RECONNECT_AFTER);
    else if (here) complain("Sojourn has forgotten this file, so start again to do more with it.");
  }
  if (work?.startsWith(home)) hold();
  if (one("#progress")) follow();
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
}
