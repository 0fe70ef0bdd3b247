// Corrects one line in place. If the line changes meanwhile, its newer wording is shown beside it.
import { isComposing } from "./forms.js";
import { catchUp, expect } from "./lines.js";

const blank = document.getElementById("editor").content.firstElementChild;
let open = null;

export const isEditing = () => open !== null;

export function edit(line) {
  // Another line's unsaved wording is never thrown away by a stray click.
  if (open?.isChanged()) return open.field.focus();
  open?.close();
  const form = blank.cloneNode(true);
  const { text: field, seen, undo, cancel } = form.elements;
  const before = (field.value = seen.value = line.text);
  const newer = form.querySelector(".newer");
  form.elements.line.value = line.id;
  undo.hidden = !line.corrected;

  const isChanged = () => field.value !== before;
  function close() {
    const hadFocus = form.contains(document.activeElement);
    open = null;
    form.remove();
    if (hadFocus) line.row.focus({ preventScroll: true });
    form.dispatchEvent(new Event("closed"));
    catchUp();
  }

  // The relay saves only over the wording in `seen`, which is the one on the screen.
  let own = before;
  form.addEventListener("revised", () => {
    seen.value = newer.querySelector("blockquote").textContent = line.text;
    newer.hidden = line.text === own;
    undo.hidden = !line.corrected;
  });

  let sent = null;
  form.addEventListener("submit", (event) => {
    if (!form.ariaBusy) sent = event.submitter === undo ? null : field.value;
  });
  form.addEventListener("done", ({ detail }) => {
    own = detail.saved?.text ?? own;
    const now = detail.newer ?? detail.saved;
    if (now && line.row.isConnected) expect(line, now);
    form.dispatchEvent(new Event("revised"));
    newer.querySelector(".unsaved").hidden = !detail.newer;
    if (detail.newer) newer.hidden = false;
    else if (sent === null || sent === field.value) close();
    showButtons();
  });
  form.addEventListener("gone", () => {
    newer.querySelector("blockquote").replaceChildren();
    newer.hidden = true;
    if (!isChanged()) close();
  });
  cancel.addEventListener("click", close);
  form.addEventListener("keydown", (event) => {
    if (isComposing(event)) return;
    if (event.key === "Escape") close();
    if (event.key === "Enter" && event.target === field) {
      event.preventDefault();
      form.requestSubmit();
    }
  });
  const fit = () => {
    field.style.height = "auto";
    field.style.height = `${field.scrollHeight + 2}px`;
  };
  field.addEventListener("input", () => {
    fit();
    showButtons();
  });

  open = { field, isChanged, close };
  line.row.append(form);
  fit();
  field.focus();
  field.setSelectionRange(before.length, before.length);
  showButtons();
}

// Of a form that is taller than the room for it, the end is shown.
function showButtons() {
  const form = open?.field.form;
  for (const part of form ? [form, form.querySelector(".buttons")] : []) {
    part.scrollIntoView({ block: "nearest" });
  }
}

// A phone's keyboard takes half the screen.
addEventListener("resize", showButtons);

addEventListener("beforeunload", (event) => {
  if (open?.isChanged()) event.preventDefault();
});
