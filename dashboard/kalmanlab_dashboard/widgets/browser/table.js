// A column's name may wrap after an underscore, as words do after a space.
const breakable = (text) => text.split("_").flatMap((part, k) => k ? ["_", element("wbr"), part] : [part])

function render(model) {
  const table = element("table")
  const root = element("div", { class: "scroller", role: "group", tabindex: 0 }, table)
  follow(model, ["rows", "label"], () => {
    const row = (cells, index) =>
      element("tr", {}, ...cells.map((cell) => element(index ? "td" : "th", {}, ...breakable(cell))))
    table.replaceChildren(element("caption", {}, model.label), ...model.rows.map(row))
    root.setAttribute("aria-label", model.label)
    model.el.classList.toggle("empty", !model.rows.length)
  })
  return root
}
