"""Reads and writes the database. This is the only code that knows SQL, tables or columns."""
