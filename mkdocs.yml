site_name: shortbench
docs_dir: build/pages # tools/site_pages.py writes it
site_dir: build/site
use_directory_urls: false # so that its index.html opens with no server
theme:
  font: false
  features: [content.code.copy, navigation.sections]
extra_css: [docs/site.css]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [benchmark]
          options:
            show_root_heading: true
            show_source: false
            show_labels: false
            show_bases: false
            separate_signature: true
            show_signature_annotations: true
            show_if_no_docstring: true
            members_order: source
            filters: ["!^_", "!^model_config$"]
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 2
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # as GitHub's
validation:
  links: { anchors: warn, unrecognized_links: warn }
nav:
  - Home: README.md
  - Tutorial: docs/tutorial.md
  - docs/from-wilds.md
  - Results:
      - Leaderboards: leaderboards/README.md
      - What the baselines show: docs/results.md
      - docs/reproduction.md
      - docs/speed.md
  - Guides:
      - docs/benchmark.md
      - docs/methods.md
      - docs/workflow.md
      - docs/papers.md
      - docs/own-model.md
      - docs/own-data.md
      - docs/own-images.md
      - docs/sweeps.md
      - docs/leaderboards.md
  - Reference:
      - docs/baselines.md
      - docs/datasets.md
      - docs/photographs.md
      - docs/texts.md
      - docs/admission.md
      - docs/metrics.md
      - docs/formats.md
      - docs/glossary.md
      - api.md
      - CHANGELOG.md
  - Development:
      - CONTRIBUTING.md
      - docs/architecture.md
