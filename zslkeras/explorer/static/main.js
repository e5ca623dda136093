import "./files.js";
import "./photos.js";
import { act, inTurn, on, one, watch } from "./page.js";

on("click", "[data-do]", ({ dataset }) => inTurn(() => act(dataset.do)));
on("click", "[data-close]", (button) => button.closest("dialog").close());
on("click", "[data-close-toast]", () => (one("#toast").hidden = true));
on("change", "[data-go]", (select) => location.assign(select.value));

document.addEventListener("keydown", (event) => {
  if (event.key.toLowerCase() !== "z" || one("dialog[open]") || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  inTurn(() => act(event.shiftKey ? "redo" : "undo"));
});

watch();
