"""One function for each verb: it composes the config, runs, renders and writes."""
