"""The audit of a cohort: reading the file, the findings and the report."""
