// Keeps what is half typed or chosen when the screen is loaded again, or another of its forms is saved.
// A secret is never kept.
const KEY = "typed";
const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
const isAfterSave = document.referrer.split("?")[0] === location.origin + location.pathname;
const kept = isReload || isAfterSave ? JSON.parse(sessionStorage.getItem(KEY) ?? "{}") : {};
const fields = document.querySelectorAll(
  "form[id] :is(textarea, select, input:not([type=password], [type=hidden]))",
);

const isTick = (field) => ["checkbox", "radio"].includes(field.type);
const stateOf = (field) => (isTick(field) ? field.checked : field.value);

function firstStateOf(field) {
  if (!field.options) return isTick(field) ? field.defaultChecked : field.defaultValue;
  return (field.querySelector("option[selected]") ?? field.options[0])?.value ?? "";
}

// With the state that it began with, so that nothing covers a change made meanwhile.
const nameOf = (field) =>
  [field.form.getAttribute("id"), field.name, isTick(field) && field.value, firstStateOf(field)].join("\n");

for (const field of fields) {
  const state = kept[nameOf(field)];
  const isOffered = !field.options || [...field.options].some((each) => each.value === state);
  if (state === undefined || !isOffered) continue;
  field[isTick(field) ? "checked" : "value"] = state;
  field.closest("details")?.setAttribute("open", "");
}

const sent = new Set();
document.addEventListener("done", ({ target }) => sent.add(target));

addEventListener("pagehide", () => {
  const typed = [...fields].filter((each) => stateOf(each) !== firstStateOf(each) && !sent.has(each.form));
  sessionStorage.setItem(KEY, JSON.stringify(Object.fromEntries(typed.map((each) => [nameOf(each), stateOf(each)]))));
});
