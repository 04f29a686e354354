"""Labeled data sets from tables, camera files and outlines, and their audit."""
