"""One module of routes for each section of the application."""
