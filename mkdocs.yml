site_name: pixclust
strict: true
hooks: [tools/manual.py]
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
nav:
  - Start: index.md
  - settings.md
  - gallery.md
  - Worked examples:
      - Overview: worked/index.md
      - worked/land-cover.md
      - worked/nuclei.md
      - worked/brain.md
      - worked/texture.md
      - worked/plant-cover.md
      - worked/page.md
      - worked/gif.md
  - Finding classes:
      - segment.md
      - choosing-k.md
      - features.md
      - light.md
      - examples.md
      - methods.md
      - models.md
      - binarize.md
      - large-images.md
  - Measuring things:
      - objects.md
      - regions.md
      - polygons.md
  - Colors and small files:
      - quantize.md
      - animation.md
      - palette.md
      - search.md
  - Other interfaces:
      - explorer.md
      - napari.md
      - plots.md
      - estimators.md
  - Look-up:
      - command.md
      - Python: reference.md
      - formats.md
      - values.md
      - limits.md
      - migrating.md
      - benchmarks.md
      - measurements.md
      - architecture.md
