// Showing a photo's answer, and then the slower reasons for it.

import { entriesOf, mountClassForm } from "./forms.js";
import { ask, on, one, pause } from "./page.js";

/** Returns a function to call whenever the question changes. Only the latest is answered. */
export function answerer(show) {
  let wanted, isWorking;
  return async (photo, entries = {}) => {
    wanted = { photo, entries };
    if (isWorking) return;
    isWorking = true;
    for (let asked; asked !== wanted; ) {
      asked = wanted;
      for (const with_reasons of asked.photo ? [false, true] : []) {
        const reply = await ask("answer", { ...asked, with_reasons });
        if (asked === wanted) show(reply);
        if (!with_reasons) await pause(250);
        if (asked !== wanted || reply.problem) break;
      }
    }
    isWorking = false;
  };
}

export function showAnswer(place, { html, problem }) {
  if (!problem) return void (place.innerHTML = html);
  place.replaceChildren(Object.assign(document.createElement("p"), { className: "message problem", textContent: problem }));
}

const answerTried = answerer((reply) => {
  if (!one("#result")) return;
  showAnswer(one("#result"), reply);
  // On a phone the answer has scrolled away by now, so the form says how the class fares.
  const advice = one("#describe .advice");
  if (!advice) return;
  advice.textContent = reply.advice ?? one("#result .standing")?.textContent ?? "";
  advice.hidden = !advice.textContent;
});

function askAgain() {
  const form = one("#describe form");
  answerTried(one("#trial")?.dataset.photo, form ? entriesOf(form) : {});
}

let shownPhoto, shownState, typing;

document.addEventListener("drawn", async () => {
  const { photo, state } = one("#trial")?.dataset ?? {};
  if (!state || (photo === shownPhoto && state === shownState)) return;
  if (photo && photo !== shownPhoto) {
    one("#result").replaceChildren(Object.assign(document.createElement("p"), { textContent: "Looking at the photo…" }));
    if (shownState) scrollTo(0, 0);
  }
  [shownPhoto, shownState] = [photo, state];
  const slot = one("#describe .slot:empty");
  if (slot && (await mountClassForm(slot, null))) one("[data-discard]", slot).textContent = "Clear";
  askAgain();
});

for (const type of ["input", "emptied"]) {
  on(type, "#describe form", (_, event) => {
    if (event.target.matches("[data-filter]")) return;
    clearTimeout(typing);
    typing = setTimeout(askAgain, event.target.matches("[type=text], textarea") ? 500 : 0);
  });
}
