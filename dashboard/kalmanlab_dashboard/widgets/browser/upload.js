function base64(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader()
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "")
    reader.onerror = () => reject(reader.error)
    reader.readAsDataURL(blob)
  })
}

export function render({ model }) {
  const input = element("input", { type: "file", accept: model.accept, "aria-label": model.label })
  const target = element("label", { class: "action drop" }, model.label, input)
  const bar = element("progress", { max: 1, value: 0, "aria-label": "Loading the file" })
  const cancel = element("button", { "aria-label": "Cancel the upload" }, "Cancel")
  const working = element("div", { class: "working", hidden: "" }, bar, cancel)
  const complaint = element("div", { class: "complaint", role: "alert" })
  let file = null
  let transfer = 0

  function finish(error = "") {
    transfer += 1
    working.hidden = true
    bar.value = 0
    complaint.textContent = error
  }

  // The server asks for each piece. The first is empty, so a file too large is refused at once.
  async function send(start, stop) {
    const message = { transfer, name: file.name, size: file.size, offset: start }
    try {
      model.send_msg({ ...message, piece: await base64(file.slice(start, stop)) })
    } catch (error) {
      return finish(`${file.name} could not be read: ${error.message}`)
    }
    if (stop >= file.size) bar.removeAttribute("value")
    else bar.value = stop / file.size
  }

  input.addEventListener("change", () => {
    if (!input.files.length) return
    file = input.files[0]
    input.value = ""
    finish()
    working.hidden = false
    send(0, 0)
  })
  cancel.addEventListener("click", () => {
    model.send_msg({ transfer, offset: 0, cancel: true })
    finish()
  })
  model.on("msg:custom", (reply) => {
    if (reply.transfer !== transfer) return
    if (reply.stop) send(reply.start, reply.stop)
    else finish(reply.error)
  })
  return element("div", { class: "upload" }, target, working, complaint)
}
