"""The report, and tables and charts for notebooks."""
