"""Dates that were saved as numbers. Read as seconds since 1970, they would all fall within that year."""

_FORMS = {
    "a spreadsheet's day numbers, such as 45717.5": (36_526, 73_051),
    "dates without separators, such as 20250301": (20_000_101, 20_991_231),
}
"""Each with its range over the years 2000 to 2099."""
REMEDY = "A number is read as seconds since 1970, so save the column as dates, such as 2025-03-01 12:00."


def day_numbers(name: str, low: float, high: float) -> str | None:
    """What to say of a column of times that goes from `low` to `high`, if those count days."""
    forms = (form for form, (first, last) in _FORMS.items() if first <= low and high <= last)
    return next((f"'{name}' looks like {form}. {REMEDY}" for form in forms), None)
