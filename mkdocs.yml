site_name: skts2vec
theme:
  name: material
  font: false
nav:
  - Home: index.md
  - Data shapes: data.md
  - Classifier and regressor: classifier.md
  - Features of whole series: series.md
  - Timestamp features: timestamps.md
  - Forecasting: forecasting.md
  - Anomalies: anomalies.md
  - The pretrained encoder: pretrained.md
  - Tuning: tuning.md
  - sktime: sktime.md
  - Plots: plots.md
  - Saving and deploying: saving.md
  - Large data and limits: scaling.md
  - From the authors' code: migrating.md
  - Performance: performance.md
  - Accuracy: accuracy.md
  - API reference: api.md
  - Architecture: architecture.md
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false }
            show_root_heading: true
            show_root_full_path: false
            show_source: false
validation:
  anchors: warn
