"""A change of the live version, for a person."""

from assay.registry.interface import new_demands
from assay.registry.mirrors import Switch


def switch_text(switch: Switch) -> str:
    registry, before, live = switch.leader, switch.before, switch.live
    if live is None:
        retired = registry.journal().retired()
        return (
            f"Version {retired} of {registry.name} is retired{'' if before else ' already'}, and no version is live. "
            "`assay serve` decides by its fallback, and any other server must go back to its own rule.\n"
            f"The next candidate has to beat the policy that its log shows, and must not decide as version {retired} "
            f"does. Only `assay models promote CONFIG {retired}` brings that back."
        )
    if before == live:
        return f"Version {live} of {registry.name} is live already."
    text = f"Version {live} of {registry.name} is now live" + (f", in place of version {before}." if before else ".")
    both = list(registry.readable([before, live] if before else []))
    return f"{text} {new_demands(*both)}".strip() if len(both) == 2 else text
