"""Keeps rows. The only code that knows SQL, tables or columns."""
