export function render({ model }) {
  const button = element("button", { class: "action" })
  let pieces = []
  let received = 0

  button.addEventListener("click", () => model.working || model.send_msg("start"))
  model.on("msg:custom", ({ start, piece, last }) => {
    if (start === 0) [pieces, received] = [[], 0]
    if (start !== received) return
    const text = atob(piece)
    pieces.push(new Uint8Array(text.length).map((_, i) => text.charCodeAt(i)))
    received += text.length
    if (last) save(new Blob(pieces.splice(0)), model.filename)
    else model.send_msg({ received })
  })
  follow(model, ["label"], () => { button.textContent = model.label })
  return element("div", {}, button, ...transferState(model))
}
