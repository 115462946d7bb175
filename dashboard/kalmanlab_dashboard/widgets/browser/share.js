function render(model) {
  const heading = element("p", { role: "status" })
  const text = element("textarea", { readonly: "", "aria-label": "Copied text" })
  const caveat = element("p", {}, "This link leaves out what you uploaded, and your work on it.")
  const close = element("button", {}, "Close")
  const dialog = element("dialog", {}, heading, caveat, text, element("form", { method: "dialog" }, close))
  const link = element("button", {}, "Copy link")
  const code = element("button", {}, "Copy Python")
  const address = () =>
    model.in_app ? visit.address() : `${location.origin}${location.pathname}?${model.query}`

  // navigator.clipboard is absent over plain HTTP, which is how a classroom is served.
  function copy(value, rows, partial) {
    caveat.hidden = !partial
    text.value = value
    text.rows = rows
    dialog.showModal()
    text.select()
    heading.textContent = document.execCommand("copy")
      ? "Copied to the clipboard." : "Press Ctrl+C to copy this."
  }
  link.addEventListener("click", () => copy(address(), 4, model.leaves_out))
  code.addEventListener("click", () => copy(model.code, 16))
  follow(model, ["in_app", "query"], () => {
    link.hidden = !model.in_app && !model.query
    if (model.query) keepAddress(address)
  })
  return element("div", { class: "buttons" }, link, code, dialog)
}
