site_name: online_curriculum
theme:
  name: readthedocs
  highlightjs: false
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - first-lesson.md
  - Guides:
      - guides/river-model.md
      - guides/forecast.md
      - guides/brokers.md
      - guides/troubles.md
      - guides/many-keys.md
      - guides/teachers.md
      - guides/upgrade.md
  - Explanations:
      - how-the-gate-decides.md
      - when-it-helps.md
      - speed.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/gate.md
      - reference/forecasting.md
      - reference/teachers.md
      - reference/log-files.md
      - reference/replay.md
      - reference/late-labels.md
      - reference/checkpoints.md
      - reference/brokers.md
      - reference/spark.md
