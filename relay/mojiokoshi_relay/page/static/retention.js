// A smaller number of days erases meetings, so it is asked about first.
const field = document.getElementById("retention");

field.form.addEventListener("submit", () => {
  const isFewer = parseFloat(field.value.normalize("NFKC").replaceAll(",", "")) < Number(field.defaultValue);
  if (isFewer) field.form.dataset.confirm = field.dataset.ifFewer;
  else delete field.form.dataset.confirm;
});
