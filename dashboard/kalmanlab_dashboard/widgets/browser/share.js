// Browsers refuse more than a few changes of address a second.
const ADDRESS_DELAY_MS = 150

export function render({ model }) {
  const heading = element("p", { role: "status" })
  const text = element("textarea", { readonly: "", "aria-label": "Copied text" })
  const close = element("button", {}, "Close")
  const dialog = element("dialog", {}, heading, text, element("form", { method: "dialog" }, close))
  const link = element("button", {}, "Copy link")
  const code = element("button", {}, "Copy Python")
  const address = () => `${location.origin}${location.pathname}?${model.query}`

  // navigator.clipboard is absent over plain HTTP, which is how a classroom is served.
  function copy(value, rows) {
    text.value = value
    text.rows = rows
    dialog.showModal()
    text.select()
    heading.textContent = document.execCommand("copy")
      ? "Copied to the clipboard." : "Press Ctrl+C to copy this."
  }
  link.addEventListener("click", () => copy(address(), 4))
  code.addEventListener("click", () => copy(model.code, 16))

  let timer
  follow(model, ["query"], () => {
    link.hidden = !model.query
    clearTimeout(timer)
    if (model.query) {
      timer = setTimeout(() => history.replaceState(null, "", address()), ADDRESS_DELAY_MS)
    }
  })
  return element("div", { class: "buttons" }, link, code, dialog)
}
