const SWATCH = { width: 26, height: 14 }
const MARKS = {
  circle: "M9 7a4 4 0 1 0 8 0a4 4 0 1 0 -8 0",
  square: "M9 3h8v8h-8z",
  triangle: "M13 2l5 9h-10z",
  diamond: "M13 1l4 6l-4 6l-4 -6z",
  x: "M9 3l8 8m0 -8l-8 8",
  cross: "M13 2v10M8 7h10",
  line: "M0 7h26",
  area: "M2 1h22v12h-22z",
}

function drawSwatch(context, { shape, color, dash, fill }) {
  const path = new Path2D(MARKS[shape])
  context.save()
  context.fillStyle = context.strokeStyle = color
  context.lineWidth = 2
  context.setLineDash(dash)
  if (shape !== "area") context.stroke(path)
  context.globalAlpha = fill
  context.fill(path)
  context.restore()
}

function canvas(width, height, scale) {
  const node = element("canvas", { width: width * scale, height: height * scale })
  const context = node.getContext("2d")
  context.scale(scale, scale)
  return [node, context]
}

function legendEntry(entry) {
  const [swatch, context] = canvas(SWATCH.width, SWATCH.height, 3)
  drawSwatch(context, entry)
  return element("li", {}, swatch, entry.label)
}

// The plot, under its title and its legend.
function picture(model, view, textColor) {
  const { width, height } = view.el.getBoundingClientRect()
  const line = 20
  const top = line * (model.legend.length + 2)
  const [node, context] = canvas(width, height + top, Math.max(devicePixelRatio, 2))
  context.fillStyle = view.model.border_fill_color
  context.fillRect(0, 0, width, height + top)
  context.drawImage(view.export("png", true).canvas, 0, top, width, height)
  context.fillStyle = textColor
  context.font = "bold 15px Roboto, sans-serif"
  context.fillText(model.title, 8, line, width - 16)
  context.font = "13px Roboto, sans-serif"
  context.translate(8, line / 2)
  for (const entry of model.legend) {
    context.translate(0, line)
    drawSwatch(context, entry)
    context.fillText(entry.label, SWATCH.width + 6, SWATCH.height - 3)
  }
  return new Promise((resolve) => node.toBlob(resolve))
}

// A leading apostrophe keeps a spreadsheet from running text as a formula.
function csvCell(value) {
  if (typeof value === "number") return Number.isNaN(value) ? "" : value
  return `"${String(value).replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replaceAll('"', '""')}"`
}

// One row for each point of each named series.
function numbers(figure) {
  const series = figure.renderers.filter((each) => each.name && each.data_source.get_length())
  const fields = [...new Set(series.flatMap((each) => each.data_source.columns()))]
  const axes = { x: figure.below[0].axis_label, y: figure.left[0].axis_label }
  const rows = [["series", ...fields.map((field) => axes[field] ?? field)]]
  for (const { name, data_source } of series) {
    const columns = fields.map((field) => data_source.get_column(field))
    for (let i = 0; i < data_source.get_length(); i++) {
      const cells = columns.map((column) => column?.[i] ?? NaN)
      const curve = cells.find((cell) => typeof cell === "object")
      if (!curve) rows.push([name, ...cells])
      else curve.forEach((_, k) => rows.push([`${name} ${i + 1}`, ...cells.map((c) => c[k] ?? c)]))
    }
  }
  const text = rows.map((row) => row.map(csvCell).join(",")).join("\r\n")
  return new Blob(["\ufeff", text, "\r\n"], { type: "text/csv" })
}

export function render({ model }) {
  const title = element("h3")
  const legend = element("ul")
  const png = element("button", {}, "PNG")
  const csv = element("button", {}, "CSV")
  const figureView = () => Bokeh.index.find_one_by_id(model.figure_id)
  const stem = () => model.title.toLowerCase().match(/[\p{L}\p{N}]+/gu)?.join("-") ?? "plot"

  png.addEventListener("click", async () => {
    save(await picture(model, figureView(), getComputedStyle(title).color), `${stem()}.png`)
  })
  csv.addEventListener("click", () => save(numbers(figureView().model), `${stem()}.csv`))
  follow(model, ["title", "legend"], () => {
    title.textContent = model.title
    legend.replaceChildren(...model.legend.map(legendEntry))
    png.setAttribute("aria-label", `Download the picture: ${model.title}`)
    csv.setAttribute("aria-label", `Download the numbers: ${model.title}`)
  })
  return element("div", {}, element("header", {}, title, png, csv), legend)
}
