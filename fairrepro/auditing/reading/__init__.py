"""Read a table as people really save it, into a cohort."""
