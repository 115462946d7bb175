const PATIENCE_MS = 4000
const NO_ANSWER = "The numbers come from Python, which has not answered. In a notebook, run the cell again."

function render(model) {
  const { header, png, csv, fileName } = plotHeader(model)
  const legend = element("ul")
  const holder = element("div", { class: "figure", role: "img", "aria-busy": "true" })
  const equation = element("div", { class: "equation" })
  const figure = makeFigure(model, follow, { sizing_mode: "stretch_both" })
  let view = null

  // A figure can be laid out only once it has a size.
  const sized = new ResizeObserver(async () => {
    if (!holder.clientWidth) return
    sized.disconnect()
    const restyle = () => styleFigure(figure, getComputedStyle(holder))
    restyle()
    addEventListener("kalmanlab-theme", restyle)
    const [shown, remove] = await showFigure(figure, holder)
    view = shown
    holder.removeAttribute("aria-busy")
    model.on("remove", () => {
      removeEventListener("kalmanlab-theme", restyle)
      remove()
    })
  })
  sized.observe(holder)

  let entries = ""
  function showLegend() {
    const now = legendOf(model)
    if (entries !== (entries = JSON.stringify(now))) legend.replaceChildren(...now.map(legendEntry))
  }
  function redrawn() {
    // A zoom chooses x alone, but Bokeh then stops y from following the data too.
    figure.y_range.have_updated_interactively = false
    model.el.dispatchEvent(new Event("redrawn", { bubbles: true }))
  }
  for (const series of model.series) {
    for (const name of ["data", "pinned", "legend"]) series.on(name, showLegend)
    series.on("data", redrawn)
  }
  follow(model, ["pin_name"], showLegend)
  follow(model, ["equation"], () => { equation.innerHTML = model.equation })
  follow(model, ["height"], () => { holder.style.height = model.height ? `${model.height}px` : "" })
  follow(model, ["title"], () => { holder.ariaLabel = model.title })

  const silence = element("p", { role: "status" })
  let wantsNumbers = false
  png.addEventListener("click", async () => save(await picture(model, figure, holder), fileName("png")))
  csv.addEventListener("click", () => {
    wantsNumbers = true
    model.send_msg("csv")
    setTimeout(() => { if (wantsNumbers) silence.textContent = NO_ANSWER }, PATIENCE_MS)
  })
  model.on("message", (message) => {
    if (message === "unzoom") view?.reset()
    else if (wantsNumbers) {
      wantsNumbers = false
      silence.textContent = ""
      save(new Blob([message.csv], { type: "text/csv" }), fileName("csv"))
    }
  })
  if (model.tappable) figure.on_event("tap", ({ x }) => model.send_msg({ tapped: x }))

  return element("figure", {}, header, silence, equation, legend, holder)
}
