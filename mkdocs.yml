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
            show_if_no_docstring: true
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
