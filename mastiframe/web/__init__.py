"""The browser application: HTTP routes, templates and scripts over `mastiframe.api`."""
