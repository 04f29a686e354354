# Local hooks: pre-commit installs their tools from PyPI, and clones no repository.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: python
        additional_dependencies: [ruff]
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: python
        additional_dependencies: [ruff]
        types_or: [python, pyi]
      - id: layers
        name: import contracts
        entry: nox --reuse-venv=yes -s layers
        language: python
        additional_dependencies: [nox]
        files: ^(mastiframe/.*\.py|plugins/.*\.py|pyproject\.toml)$
        pass_filenames: false
