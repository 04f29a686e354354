"""Readers and writers of the formats in which regions are outlined."""
