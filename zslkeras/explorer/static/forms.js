// The forms: names to start from, a class, and where to save. What is typed outlasts a reload.

import { act, all, ask, counted, inTurn, on, one, question, refresh, tell } from "./page.js";

const draftKey = (form) => `${document.body.dataset.work}/${form.dataset.draft}`;

export function entriesOf(form) {
  const data = new FormData(form);
  return Object.fromEntries([...data.keys()].map((name) => [name, data.getAll(name)]));
}

function keepDrafts(form, name) {
  form.dataset.draft = name;
  const entries = JSON.parse(localStorage.getItem(draftKey(form)));
  for (const control of entries ? all("[name]", form) : []) {
    const values = entries[control.name] ?? [];
    if (["checkbox", "radio"].includes(control.type)) control.checked = values.includes(control.value);
    else control.value = values[0] ?? "";
  }
}

function showProblem(form, { problem, field }) {
  const message = one(".problem", form);
  message.textContent = problem ?? "";
  message.hidden = !problem;
  for (const control of all("[name]", form)) control.ariaInvalid = control.name === field ? "true" : null;
  if (!problem) return;
  all("[name]", form).find((control) => control.name === field)?.focus();
  message.scrollIntoView({ block: "nearest" });
}

/** These may take seconds, so they do not wait their turn. */
async function submit(form, name, given) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const reply = await ask(name, given);
  form.ariaBusy = null;
  showProblem(form, reply);
  if (!reply.problem) {
    empty(form);
    form.closest("dialog")?.close();
  }
  await refresh();
  if (!reply.problem) tell(reply);
}

function empty(form) {
  localStorage.removeItem(draftKey(form));
  form.reset();
  for (const label of all(".options label", form)) label.hidden = false;
  showProblem(form, {});
  form.dispatchEvent(new Event("emptied", { bubbles: true }));
}

/** Put the form for a class in `slot`. With no key, the class is a new one. */
export async function mountClassForm(slot, key) {
  const reply = await ask("class_form", { key });
  if (reply.problem) return tell(reply);
  slot.innerHTML = reply.html;
  const form = one("form", slot);
  form.dataset.key = key ?? "";
  keepDrafts(form, `class/${key}`);
  return form;
}

async function discard(form) {
  const isChanged = localStorage.getItem(draftKey(form)) !== null;
  if (isChanged && !(await question("Discard what you typed?", "It has not been kept yet.", "Yes, discard it"))) return;
  empty(form);
  form.closest("dialog")?.close();
}

on("input", "form[data-draft]", (form, event) => {
  if (!event.target.name) return;
  localStorage.setItem(draftKey(form), JSON.stringify(entriesOf(form)));
  showProblem(form, {});
});
on("input", "[data-filter]", (search) => {
  const plain = (text) => ` ${text.toLowerCase().replaceAll(/[-_:(\s]+/g, " ")}`;
  const words = plain(search.value).split(" ");
  for (const label of all("label", search.nextElementSibling)) {
    label.hidden = !words.every((word) => plain(label.textContent).includes(` ${word}`)) && !label.control.checked;
  }
});
on("keydown", "[data-filter]", (_, event) => event.key === "Enter" && event.preventDefault());

document.addEventListener("drawn", () => {
  const form = one("#names:not([data-draft])");
  if (form) keepDrafts(form, "names");
});
on("submit", "#names, .class-form, #saver form", (form, event) => {
  event.preventDefault();
  if (form.matches(".class-form")) submit(form, "keep_class", { entries: entriesOf(form), key: form.dataset.key || null });
  else submit(form, form.id === "names" ? "begin" : "save", Object.fromEntries(new FormData(form)));
});

const editor = one("#editor");
on("click", "[data-edit]", async ({ dataset }) => {
  one("h2", editor).textContent = dataset.edit ? "Edit or rename a class" : "Add a class";
  if (await mountClassForm(one(".slot", editor), dataset.edit || null)) editor.showModal();
});
on("click", "[data-discard]", (button) => discard(button.form));
editor.addEventListener("cancel", (event) => {
  event.preventDefault();
  discard(one("form", editor));
});
editor.addEventListener("close", () => one(".slot", editor).replaceChildren());

on("click", "[data-remove]", async ({ dataset }) => {
  const photos = Number(dataset.checked) ? `Its ${counted(Number(dataset.checked), "checked photo")} will be unchecked. ` : "";
  if (await question(`Remove “${dataset.name}”?`, `${photos}No photo is deleted, and you can undo this.`, "Yes, remove it")) {
    inTurn(() => act("remove_class", { key: dataset.remove }));
  }
});

on("click", "[data-save]", async () => {
  const form = one("#saver form");
  form.elements.folder.value = (await ask("free_folder")).folder ?? "";
  showProblem(form, {});
  one("#saver").showModal();
});

on("click", "[data-start-over]", async () => {
  const text =
    "This discards your labels, your changes to the classes, and the workbench’s copies of dropped photos. " +
    "It cannot be undone. Your own files and saved models stay.";
  if (await question("Start over?", text, "Yes, discard my work")) inTurn(() => act("start_over"));
});
