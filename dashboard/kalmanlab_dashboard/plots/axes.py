"""Ticks that a student can read: plain numbers, and round ones on a log scale."""

from bokeh.models import Axis, BasicTicker, CustomJSTicker, CustomJSTickFormatter

_LABEL = """
const size = Math.abs(tick)
if (size === 0 || (size >= 1e-4 && size < 1e6)) {
  return tick.toLocaleString("en-US", {maximumSignificantDigits: 7}).replace("-", "−")
}
const [digits, power] = Number(tick.toPrecision(7)).toExponential().replace("+", "").split("e")
const raised = [...power].map((c) => c === "-" ? "⁻" : "⁰¹²³⁴⁵⁶⁷⁸⁹"[c]).join("")
return `${digits === "1" ? "" : digits.replace("-", "−") + "×"}10${raised}`
"""

_LOG_TICKS = """
const {start, end} = cb_data
const decades = Math.log10(end / start)
if (!(decades > 0 && decades < 700)) return []
if (decades < 0.8) return even.get_ticks_no_defaults(start, end, 0, 4).major
const multiples = decades < 1.9 ? [1, 2, 5] : decades < 3 ? [1, 3] : [1]
const stride = Math.ceil(decades / 6)
const ticks = []
const first = Math.floor(Math.log10(start) / stride) * stride
for (let power = first; 10 ** power <= end; power += stride) {
  ticks.push(...multiples.map((multiple) => Number(`${multiple}e${power}`)))
}
return ticks.filter((tick) => tick >= start && tick <= end)
"""


def style_axis(axis: Axis, *, log: bool, whole: bool = False) -> None:
    """`whole` keeps the ticks of a count on whole numbers."""
    axis.formatter = CustomJSTickFormatter(code=_LABEL)
    even = BasicTicker(num_minor_ticks=0, desired_num_ticks=5, min_interval=1 if whole else 0)
    axis.ticker = CustomJSTicker(args={"even": even}, major_code=_LOG_TICKS) if log else even
