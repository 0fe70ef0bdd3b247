// Corrects one line in place. It lies beside the line's text, which may go on being revised.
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
  const { text: field, undo, cancel } = form.elements;
  const before = (field.value = line.text);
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

  let sent = null;
  form.addEventListener("submit", (event) => {
    if (!form.ariaBusy) sent = event.submitter === undo ? null : field.value;
    // Unchanged, it would only keep the service's later revisions out.
    if (sent === before) {
      event.preventDefault();
      event.stopPropagation();
      close();
    }
  });
  form.addEventListener("done", () => {
    if (sent !== null && line.row.isConnected) expect(line, { text: sent, corrected: true });
    if (sent === null || sent === field.value) close();
  });
  form.addEventListener("gone", () => isChanged() || close());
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
  field.addEventListener("input", fit);

  open = { field, isChanged, close };
  line.row.append(form);
  fit();
  field.focus();
  field.setSelectionRange(before.length, before.length);
  form.scrollIntoView({ block: "nearest" });
}

// A phone's keyboard takes half the screen.
addEventListener("resize", () => open?.field.form.scrollIntoView({ block: "nearest" }));

addEventListener("beforeunload", (event) => {
  if (open?.isChanged()) event.preventDefault();
});
