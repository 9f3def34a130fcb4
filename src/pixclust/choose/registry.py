"""The rules by name. A new rule is one module and one line here."""

import pkgutil

from pixclust.checks import one_of
from pixclust.choose.rule import Rule

#: Each is imported when it is first asked for.
RULES = {
    "auto": "pixclust.choose.auto:Auto",
    "xmeans": "pixclust.choose.xmeans:XMeans",
    "gmeans": "pixclust.choose.gmeans:GMeans",
    "roughset": "pixclust.choose.roughset:RoughSet",
}


def rule_type(name: object) -> type[Rule]:
    """The class of the rule called `name`."""
    found: type[Rule] = pkgutil.resolve_name(RULES[one_of("k, if not a number,", name, RULES)])
    return found


def as_rule(k: object) -> Rule | None:
    """The rule that a user passes as `k`, by name or as an object. None if `k` is neither, as a number is."""
    if isinstance(k, str):
        return rule_type(k)()
    return k if isinstance(k, Rule) else None
