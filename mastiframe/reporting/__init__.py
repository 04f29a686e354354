"""Renders result objects as HTML, CSV, text and model cards."""
