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
  - Starting:
      - Can I use it without typing commands?: page.md
      - What does this report mean?: reports.md
      - Will it read my file?: input.md
  - Seizure diaries:
      - Are there spells, and is this change real?: tutorials/diary.md
      - What of drugs, cycles and freedom, and who needs attention?: clinic.md
  - Cohorts and trials:
      - How do I get from visits to a paper?: tutorials/cohort.md
      - Are there stages?: stages.md
      - What comes next for this patient?: forecasts.md
      - What is their risk of an event?: events.md
      - What does each state foretell?: by-state.md
      - Do all take the same path?: subtypes.md
      - What goes with a treatment?: treatments.md
      - Did the trial work, and how large must the next be?: trials.md
      - How do I use PPMI and Parkinson's scores?: [ppmi.md, parkinsons.md]
  - Your own model:
      - Which model suits my outcomes?: models.md
      - How do states follow one another?: transitions.md
      - How do I write covariates?: terms.md
      - How do I fix, test or weight?: restrictions.md
      - What does it assume?: priors.md
      - How do I bring a model over?: [from-hmmlearn.md, from-msm.md]
      - How long will it take?: performance.md
      - Can a cluster help?: clusters.md
  - Methods: [methods/core.md, methods/diaries.md, methods/clinic.md, methods/cohorts.md, methods/course.md, methods/personal.md]
  - How often is it right?:
      - validation/index.md
      - validation/diaries.md
      - validation/clinic.md
      - validation/course.md
      - validation/real-cohorts.md
      - validation/events.md
      - validation/subtypes.md
      - validation/treatments.md
      - validation/trials.md
      - validation/cohort-studies.md
      - validation/transitions.md
      - validation/core.md
      - validation/personal.md
      - validation/outcomes.md
  - Reference: [glossary.md, command.md, api.md, saved-models.md, architecture.md]
