"""The style that QGIS gives a layer of a GeoPackage when it opens it: our colors, and a legend."""

from pixclust.io.formats.vector.features import Category, xml_text

#: A solid fill. Regions get a thin outline, since neighbors may have nearly the same color.
_SYMBOL = """<symbol type="fill" name="{name}"><layer class="SimpleFill"><Option type="Map">
<Option name="color" type="QString" value="{color}"/>
<Option name="outline_style" type="QString" value="{outline}"/>
<Option name="outline_width" type="QString" value="0.1"/>
</Option>{more}</layer></symbol>"""

#: Takes each feature's fill from its `color` attribute. Type 2 is QGIS's number for a property from a field.
_OWN_COLOR = """<data_defined_properties><Option type="Map"><Option name="properties" type="Map">
<Option name="fillColor" type="Map"><Option name="active" type="bool" value="true"/>
<Option name="field" type="QString" value="color"/><Option name="type" type="int" value="2"/></Option>
</Option><Option name="type" type="QString" value="collection"/></Option></data_defined_properties>"""


def style_table(layer: str, legend: list[Category]) -> dict[str, str | bool]:
    """The one row of the table `layer_styles`."""
    return {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": layer,
        "f_geometry_column": "geom",
        "styleName": layer,
        "styleQML": f'<qgis version="3.22.0" styleCategories="Symbology">{_renderer(legend)}</qgis>',
        "styleSLD": "",
        "useAsDefault": True,
        "description": "",
        "owner": "",
        "ui": "",
        "update_time": "",
    }


def _renderer(legend: list[Category]) -> str:
    if not legend:
        symbol = _SYMBOL.format(name=0, color="#c0c0c0", outline="solid", more=_OWN_COLOR)
        return f'<renderer-v2 type="singleSymbol"><symbols>{symbol}</symbols></renderer-v2>'
    categories = "".join(
        f'<category value="{number}" symbol="{number}" label="{xml_text(title)}" render="true"/>'
        for number, title, _ in legend
    )
    symbols = "".join(
        _SYMBOL.format(name=number, color=color, outline="no", more="") for number, _, color in legend
    )
    return (
        '<renderer-v2 type="categorizedSymbol" attr="class">'
        f"<categories>{categories}</categories><symbols>{symbols}</symbols></renderer-v2>"
    )
