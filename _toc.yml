format: jb-book
root: book/intro
parts:
  - caption: Learn
    chapters:
      - file: notebooks/first_fit
      - file: book/method
      - file: book/adaptive
  - caption: The replication
    chapters:
      - file: notebooks/table1
      - file: notebooks/claims
      - file: notebooks/audit
      - file: notebooks/speed
      - file: book/choices
      - file: book/rerun
  - caption: Your own data
    chapters:
      - file: notebooks/own_data
      - file: notebooks/case_studies
      - file: book/commands
      - file: book/package
  - caption: Reference
    chapters:
      - file: book/api
      - file: book/data
      - file: book/references
