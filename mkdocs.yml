site_name: clues-eval
strict: true
use_directory_urls: false  # so that site/index.html opens without a server
hooks: [docs/_site/outside_links.py]
exclude_docs: |
  /_site/*.py
  __pycache__/
not_in_nav: /repository/

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the network
extra_css: [_site/style.css]

nav:
  - Home: index.md
  - Tutorials:
      - tutorial.md
      - adapters.md
      - own-data.md
      - training.md
      - variance.md
  - How-to:
      - running.md
      - reports.md
      - pages.md
      - leaderboard.md
      - backends.md
      - prompts.md
      - hosted.md
      - workers.md
      - sweeps.md
      - augmentation.md
      - human-evaluation.md
  - Reference:
      - methods.md
      - fine-tuning.md
      - in-context.md
      - auto.md
      - intermediate.md
      - transfer.md
      - spans.md
      - data.md
      - files.md
      - metrics.md
      - statistics.md
      - findings.md
      - studies.md
      - speed.md
      - architecture.md
      - api.md
  - Leaderboards:  # `make site` writes these
      - CLUES: leaderboard/clues.html
      - FewGLUE: leaderboard/fewglue.html
      - FewCLUE: leaderboard/fewclue.html
      - Intents: leaderboard/intents.html
      - CrossNER: leaderboard/crossner.html

validation:
  nav: {not_found: info}
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc:
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the same anchors as on GitHub

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/_site/doctest_examples.py]
            filters: ["!^_"]
            heading_level: 2
            show_root_heading: true
            show_source: false
            show_bases: false
            show_labels: false
            merge_init_into_class: true
            separate_signature: true
            docstring_section_style: list
