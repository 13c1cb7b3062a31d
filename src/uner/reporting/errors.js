// The error browser. Corpus text reaches the page only as text nodes.
const PAGE_SIZE = 100;
const errors = JSON.parse(document.getElementById("data").textContent);
const [filters, list, count, more] = ["filters", "list", "count", "more"].map((id) => document.getElementById(id));
let filteredErrors = [];

function createElement(name, properties, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

function renderSegment([text, tag]) {
  if (!tag) return text;
  const mark = createElement("mark", {}, text);
  mark.dataset.tag = tag;
  return mark;
}

function renderError(error) {
  // A line takes the direction of most of its letters, since a Hebrew sentence can start with a Latin name.
  const text = error.gold.map(([part]) => part).join("");
  const rightToLeft = text.match(/[\p{Script=Hebrew}\p{Script=Arabic}]/gu) ?? [];
  const dir = 2 * rightToLeft.length > (text.match(/\p{L}/gu) ?? []).length ? "rtl" : "ltr";
  const lines = ["gold", "predicted"].flatMap((side) => [
    createElement("span", { className: "note" }, side),
    createElement("p", { dir, lang: error.set.split("_")[0], className: side }, ...error[side].map(renderSegment)),
  ]);
  const header = createElement("header", { className: "note" }, `${error.set}, line ${error.line}: ${error.kind}`);
  return createElement("article", {}, header, ...lines);
}

function showMore() {
  list.append(...filteredErrors.slice(list.childElementCount, list.childElementCount + PAGE_SIZE).map(renderError));
  more.hidden = list.childElementCount === filteredErrors.length;
}

function applyFilters() {
  const { set, tag, kind } = Object.fromEntries(new FormData(filters));
  filteredErrors = errors.filter(
    (error) => (!set || error.set === set) && (!tag || error.tags.includes(tag)) && (!kind || error.kind === kind),
  );
  count.textContent = `${filteredErrors.length} of ${errors.length}`;
  list.replaceChildren();
  showMore();
}

filters.addEventListener("change", applyFilters);
more.addEventListener("click", showMore);
applyFilters();
