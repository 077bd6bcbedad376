site_name: gda
site_description: Fast, streaming Gaussian discriminant analysis
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

nav:
  - index.md
  - install.md
  - migrating.md
  - Guides:
      - inputs.md
      - streaming.md
      - few-rows.md
      - wide.md
      - missing-values.md
      - densities.md
      - model-choice.md
      - many-models.md
      - logistic.md
      - detectors.md
      - plots.md
      - examples.md
  - Pipelines:
      - saving.md
      - files.md
      - command.md
      - onnx.md
      - clusters.md
  - Background:
      - mathematics.md
      - precision.md
      - performance.md
      - architecture.md
      - development.md
  - reference.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            filters: ["!^_"]
