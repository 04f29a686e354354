"""Argument parsing, printing and exit status."""

from mastiframe.cli.parser import main

__all__ = ["main"]
