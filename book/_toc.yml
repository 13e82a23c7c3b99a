format: jb-book
root: index
parts:
  - caption: The reproduction
    chapters:
      - file: method
      - file: data
      - file: results
      - file: lipschitz
      - file: gamma
      - file: k
      - file: grid_search
      - file: frontier
      - file: readings
      - file: differences
      - file: choices
  - caption: Group fairness
    chapters:
      - file: recidivism
      - file: definitions
      - file: impossibility
      - file: censored_groups
      - file: bridge
  - caption: Beyond the paper
    chapters:
      - file: build_on_it
      - file: cells
      - file: cohorts
      - file: speed
  - caption: Your own cohort
    chapters:
      - file: audit
      - file: detection
      - file: guide/own-data
      - file: guide/files
  - caption: Guide and reference
    chapters:
      - file: guide/rerunning
      - file: guide/api
      - file: guide/limits
      - file: guide/contributing
      - file: record
      - file: references
