"""A MkDocs hook that fills in what the source already states, and a reader of the manual's examples."""

import inspect
import re
import shlex
from pathlib import Path

import pixclust
from pixclust import limits

DOCS = Path(__file__).resolve().parents[1] / "docs"

#: Their members are documented elsewhere, or are only for those who add a method.
HIDDEN_BASES = {*pixclust.__all__, "Method", "Rule"}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def commands(page):
    """The arguments of each pixclust command in a page's shell blocks."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("pixclust ")]


def run_python(page):
    """Run a page's Python in the working directory, and return the names that it defines."""
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    return names


def limits_table():
    source = Path(limits.__file__).read_text()
    rows = ["| Limit | Value | Meaning |", "|---|--:|---|"]
    for comment, name in re.findall(r"((?:#: .*\n)+)(\w+) =", source):
        rows.append(
            f"| `{name}` | {getattr(limits, name):,} | {' '.join(comment.replace('#:', '').split())} |"
        )
    return "\n".join(rows)


def entry(name, value):
    """A heading with the call, and the docstring with its indented lists kept as they are."""
    signature = ""
    if inspect.isfunction(value) or (inspect.isclass(value) and not issubclass(value, Exception)):
        parameters = inspect.signature(value).parameters.values()
        bare = [item.replace(annotation=item.empty) for item in parameters if item.name != "self"]
        signature = str(inspect.Signature(bare))
    text = re.sub(r"(?m)^(\w+):\n(?=    )", r"\1:\n\n", inspect.getdoc(value) or "")
    return f"`{name}{signature}`\n\n{text}\n"


def members(value):
    """What a class defines, with what it inherits from classes of ours that are not public themselves."""
    bases = inspect.getmro(value) if inspect.isclass(value) else ()
    own = [
        base
        for base in bases
        if base is value or (base.__module__.startswith("pixclust") and base.__name__ not in HIDDEN_BASES)
    ]
    return {name: item for base in reversed(own) for name, item in vars(base).items()}


def reference():
    parts = []
    for name in sorted(pixclust.__all__, key=lambda name: (name[0].isupper(), name)):
        value = getattr(pixclust, name)
        parts.append(f"## {name}\n\n{entry(name, value)}")
        for member, item in members(value).items():
            if (
                not member.startswith("_")
                and inspect.isdatadescriptor(item) | inspect.isroutine(item)
                and item.__doc__
            ):
                parts.append(entry(f".{member}", item))
    return "\n".join(parts)


def on_page_markdown(markdown, **_):
    for marker, make in (("<!-- limits -->", limits_table), ("<!-- reference -->", reference)):
        if marker in markdown:
            markdown = markdown.replace(marker, make())
    return markdown
