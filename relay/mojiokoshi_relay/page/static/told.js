// The server's words for a person: sentences and, after a form feed, what goes behind "Details".
export function showTold(element, told) {
  const [said, ...technical] = told.split("\f");
  element.textContent = said;
  if (!technical.length) return;
  const make = (name, textContent) => Object.assign(document.createElement(name), { textContent });
  const details = Object.assign(document.createElement("details"), { className: "technical" });
  details.append(make("summary", document.body.dataset.details), make("p", technical.join("\n")));
  element.append(details);
}
