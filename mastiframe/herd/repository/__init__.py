"""All SQL of the herd file, by subject. Functions run in the transaction of their `db`."""
