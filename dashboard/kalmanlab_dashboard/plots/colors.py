"""Colours that stay apart for colour-blind readers, and show on light and dark backgrounds."""

# These two mean public and private on every page, and nothing else.
PUBLIC = "#1f8ad6"
PRIVATE = "#e06c00"

GREY = "#8a8a8a"
GREEN = "#00a27a"
PURPLE = "#c465ad"
GOLD = "#b89500"
INDIGO = "#7d74e8"
RED = "#d8434e"

# For series that are neither public nor private, such as estimators or components.
CATEGORIES = (GREEN, PURPLE, GOLD, INDIGO, RED, GREY)
