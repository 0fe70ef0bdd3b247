// Keeps what is half typed when the screen is loaded again, or another of its forms is saved.
// A secret is never kept.
const KEY = "typed";
const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
const isAfterSave = document.referrer.split("?")[0] === location.origin + location.pathname;
const kept = isReload || isAfterSave ? JSON.parse(sessionStorage.getItem(KEY) ?? "{}") : {};
const fields = document.querySelectorAll("form[id] :is(textarea, input:not([type]))");

// With the value that it began with, so that nothing covers a change made meanwhile.
const nameOf = (field) => [field.form.getAttribute("id"), field.name, field.defaultValue].join("\n");

for (const field of fields) {
  if (!(nameOf(field) in kept)) continue;
  field.value = kept[nameOf(field)];
  field.closest("details")?.setAttribute("open", "");
}

const sent = new Set();
document.addEventListener("done", ({ target }) => sent.add(target));

addEventListener("pagehide", () => {
  const typed = [...fields].filter((each) => each.value !== each.defaultValue && !sent.has(each.form));
  sessionStorage.setItem(KEY, JSON.stringify(Object.fromEntries(typed.map((each) => [nameOf(each), each.value]))));
});
