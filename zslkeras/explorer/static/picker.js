// Choosing a class for some photos, by typing or by pointing.

import { all, ask, on, one, tell } from "./page.js";

const MOST_LISTED = 60;
const dialog = one("#picker");
const [input, list] = [one("input", dialog), one("#options")];
const plain = (text) => text.toLowerCase().replaceAll(/[\s_-]+/g, " ").trim();

let classes, nameIsEnough, loading;

/** Resolves to a class's id, or to nothing. The `likeliest` are listed first. */
export async function pickClass(title, likeliest) {
  one("h2", dialog).textContent = title;
  input.value = dialog.returnValue = "";
  list.replaceChildren();
  dialog.showModal();
  loading = ask("class_names").then((reply) => {
    const place = ([key]) => (likeliest.includes(key) ? likeliest.indexOf(key) : likeliest.length);
    classes = (reply.classes ?? []).toSorted((first, second) => place(first) - place(second));
    nameIsEnough = reply.name_is_enough;
    draw();
  });
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (dialog.returnValue !== "new") return dialog.returnValue;
  tell({ said: "Adding the class…" });
  const reply = await ask("keep_class", { entries: { name: [input.value] } });
  tell(reply);
  return reply.key;
}

function draw() {
  const typed = plain(input.value);
  const fit = ([, name]) => (plain(name) === typed ? 0 : plain(name).startsWith(typed) ? 1 : 2);
  const found = classes.filter(([, name]) => typed.split(" ").every((word) => plain(name).includes(word)));
  const options = found.sort((first, second) => fit(first) - fit(second)).slice(0, MOST_LISTED);
  if (typed && nameIsEnough && !(found.length && fit(found[0]) === 0)) {
    options.push(["new", `Add “${input.value.trim()}” as a new class`]);
  }
  list.replaceChildren(
    ...options.map(([key, textContent]) =>
      Object.assign(document.createElement("div"), { id: `option-${key}`, role: "option", textContent, key }),
    ),
  );
  if (options.length) highlight(list.firstChild);
  else list.append(Object.assign(document.createElement("p"), { textContent: "No class has that name. Add it under Classes." }));
}

function highlight(option) {
  for (const each of all("[role]", list)) each.ariaSelected = each === option;
  input.setAttribute("aria-activedescendant", option.id);
  option.scrollIntoView({ block: "nearest" });
}

input.addEventListener("input", () => loading.then(draw));
input.addEventListener("keydown", async (event) => {
  if (!["Enter", "ArrowDown", "ArrowUp"].includes(event.key) || event.isComposing) return;
  event.preventDefault();
  await loading;
  const option = one("[aria-selected=true]", list);
  if (option && event.key === "Enter") dialog.close(option.key);
  else if (option) highlight((event.key === "ArrowUp" ? option.previousSibling : option.nextSibling) ?? option);
});
on("click", "#options [role]", (option) => dialog.close(option.key));
