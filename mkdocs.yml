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
            docstring_section_style: list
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
  - Leaderboards: leaderboards/README.md
  - Results: docs/results.md
  - Test a method:
      - docs/tutorial.md
      - docs/methods.md
      - docs/own-loop.md
      - docs/papers.md
      - docs/diagnose.md
      - docs/finetuning.md
      - docs/workflow.md
      - docs/leaderboards.md
  - Your data and models:
      - docs/own-data.md
      - docs/saved-models.md
      - docs/own-model.md
  - Reference:
      - docs/glossary.md
      - docs/benchmark.md
      - docs/baselines.md
      - docs/datasets.md
      - docs/methods-details.md
      - docs/papers-details.md
      - docs/own-data-details.md
      - docs/predictions.md
      - docs/formats.md
      - api.md
      - CHANGELOG.md
  - Evidence:
      - docs/evidence.md
      - docs/admission.md
      - docs/reproduction.md
      - docs/speed.md
  - Development:
      - docs/architecture.md
      - CONTRIBUTING.md
