site_name: Sojourn
use_directory_urls: false
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            members_order: source
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight
  - pymdownx.snippets: {check_paths: true}
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - index.md
  - page.md
  - Tutorials: [tutorials/diary.md, tutorials/cohort.md]
  - Guides:
      - models.md
      - terms.md
      - transitions.md
      - events.md
      - by-state.md
      - restrictions.md
      - subtypes.md
      - reports.md
      - clinic.md
      - trials.md
      - input.md
      - ppmi.md
      - parkinsons.md
      - clusters.md
      - from-hmmlearn.md
      - from-msm.md
  - Methods: [methods/core.md, methods/diaries.md, methods/clinic.md, methods/cohorts.md, methods/course.md, methods/personal.md]
  - Validation:
      - validation/core.md
      - validation/diaries.md
      - validation/clinic.md
      - validation/personal.md
      - validation/cohort-studies.md
      - validation/real-cohorts.md
      - validation/treatments.md
      - validation/trials.md
      - validation/course.md
      - validation/events.md
      - validation/outcomes.md
      - validation/transitions.md
      - validation/subtypes.md
  - Reference: [command.md, api.md, saved-models.md, performance.md, architecture.md]
