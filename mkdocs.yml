site_name: vepm
use_directory_urls: false
docs_dir: build/manual

theme:
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: public
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}

nav:
  - Start:
      - vepm: README.md
      - docs/tutorial.md
      - docs/ideas.md
  - Your own problem:
      - docs/own-env.md
      - docs/logs.md
      - docs/discovery.md
      - docs/offline.md
      - docs/benchmark-your-agent.md
  - Agents:
      - docs/minimal.md
      - docs/agents.md
      - docs/model-learning.md
      - docs/qvi.md
  - Worlds:
      - docs/worlds.md
      - docs/wrappers.md
      - docs/planning.md
  - Runs:
      - docs/training.md
      - docs/sweeps.md
      - docs/comparing.md
  - Results:
      - docs/results-minimal.md
      - docs/results-discovery.md
      - docs/results.md
      - docs/results-scalability.md
      - docs/results-value-equivalence.md
      - docs/performance.md
  - API:
      - docs/reference/agents.md
      - docs/reference/logs.md
      - docs/reference/planning.md
      - docs/reference/worlds.md
      - docs/reference/zoo.md
  - Developing:
      - docs/architecture.md
      - CHANGELOG.md
