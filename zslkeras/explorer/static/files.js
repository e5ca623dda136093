// Taking photos that are dropped anywhere on the page, pasted or chosen.

import { act, counted, inTurn, on, one, send, tell } from "./page.js";

const MOST_NAMED = 5;
const FILES_A_READ = 100;
const isHidden = ({ name }) => name.startsWith(".") || ["Thumbs.db", "desktop.ini"].includes(name);
const upload = (file, to) => send(`/upload/${to}?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file });

let uploads = 0;

/** A lone photo is tried, if that is what the user is doing. Others join the pile. */
async function take(files, to) {
  if (!files.length) return tell({ problem: "That holds no picture. Drop a file or a folder from this computer." });
  if (to === "try" && files.length === 1) {
    one("#toast").hidden = true;
    const reply = await upload(files[0], "try");
    return reply.problem ? tell(reply) : inTurn(() => act("read_photos"));
  }
  const problems = [];
  uploads += 1;
  for (const [index, file] of files.entries()) {
    tell({ said: `Adding photo ${index + 1} of ${files.length}…`, stays: true });
    const { problem } = await upload(file, "pile");
    if (problem) problems.push(problem);
    if ((index + 1) % FILES_A_READ === 0) inTurn(() => act("read_photos"));
  }
  uploads -= 1;
  const added = files.length - problems.length;
  if (added && document.body.dataset.view !== "start") history.replaceState(null, "", "/?view=photos");
  await inTurn(() => act("read_photos"));
  const more = problems.length > MOST_NAMED ? [`And ${counted(problems.length - MOST_NAMED, "more file")}.`] : [];
  const lines = [...(added ? [`Added ${counted(added, "photo")}.`] : []), ...problems.slice(0, MOST_NAMED), ...more];
  tell({ [problems.length ? "problem" : "said"]: lines.join("\n") });
}

async function filesIn(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const [reader, files] = [entry.createReader(), []];
  for (let part; (part = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    for (const child of part) if (!isHidden(child)) files.push(...(await filesIn(child)));
  }
  return files;
}

const usual = () => (document.body.dataset.view === "try" ? "try" : "pile");
const isFromOutside = (event) => ["Files", "text/uri-list"].some((type) => event.dataTransfer.types.includes(type));
let isOwnDrag;

document.addEventListener("dragstart", () => (isOwnDrag = true));
document.addEventListener("dragend", () => (isOwnDrag = false));
document.addEventListener("dragover", (event) => {
  if (isOwnDrag || !isFromOutside(event)) return;
  event.preventDefault();
  one("#drop").hidden = false;
});
document.addEventListener("dragleave", (event) => event.relatedTarget || (one("#drop").hidden = true));
document.addEventListener("drop", async (event) => {
  if (isOwnDrag || !isFromOutside(event)) return;
  event.preventDefault();
  one("#drop").hidden = true;
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) => (item.webkitGetAsEntry()?.isDirectory ? filesIn(item.webkitGetAsEntry()) : item.getAsFile()));
  take((await Promise.all(found)).flat(), usual());
});
document.addEventListener("paste", (event) => event.clipboardData.files.length && take([...event.clipboardData.files], usual()));

on("click", "[data-pick]", ({ dataset }) => one(`#${dataset.pick}`).click());
on("change", "input[type=file]", async (input) => {
  await take([...input.files].filter((file) => !isHidden(file)), input.dataset.to);
  input.value = "";
});
addEventListener("beforeunload", (event) => uploads && event.preventDefault());
