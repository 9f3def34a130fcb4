"""Labels as polygons: GeoPackage, GeoJSON and SVG."""
