export function render({ model }) {
  const button = element("button", { class: "action" })
  const complaint = element("div", { class: "complaint", role: "alert" })
  let pieces = null

  function show(error = "") {
    button.textContent = pieces ? "Preparing…" : model.label
    complaint.textContent = error
  }

  button.addEventListener("click", () => {
    if (pieces) return
    pieces = []
    show()
    model.send_msg("start")
  })
  model.on("msg:custom", ({ piece, last, error }) => {
    if (!pieces) return
    if (!error) {
      const text = atob(piece)
      pieces.push(new Uint8Array(text.length).map((_, i) => text.charCodeAt(i)))
      if (!last) return model.send_msg("next")
      save(new Blob(pieces), model.filename)
    }
    pieces = null
    show(error)
  })
  follow(model, ["label"], () => show())
  return element("div", {}, button, complaint)
}
