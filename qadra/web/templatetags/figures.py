"""Filters for the pages that show figures and charts."""

from django import template

register = template.Library()


@register.filter
def grouped(number: float) -> str:
    return f"{number:,.0f}"


@register.filter
def percent(length: float) -> str:
    """Return a length as an SVG attribute takes it."""
    return f"{length:.3f}%"


@register.filter
def share(fraction: float | None) -> str:
    """Return a fraction as a percentage, which is 0% or 100% only if it is so exactly."""
    if fraction is None:
        return "—"
    if 0 < fraction < 0.001 or 0.999 < fraction < 1:
        return "<0.1%" if fraction < 0.5 else ">99.9%"
    return f"{round(100 * fraction, 1):g}%"


@register.filter
def duration(seconds: float | None) -> str:
    """Return a length of time in the largest unit of which it has at least one."""
    if seconds is None:
        return "—"
    if seconds < 0.001:
        return "<1 ms" if seconds else "0"
    units = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1), ("ms", 0.001))
    name, size = next(unit for unit in units if seconds >= unit[1])
    return f"{round(seconds / size, 0 if name == 'ms' else 1):g} {name}"
