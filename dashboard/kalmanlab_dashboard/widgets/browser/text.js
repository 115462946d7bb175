export function render({ model }) {
  const root = element("div", { class: model.kind, role: "status" })
  follow(model, ["paragraphs"], () => {
    root.replaceChildren(...model.paragraphs.map((text) => element("p", {}, text)))
  })
  return root
}
