"""Makes each destination show what is stored, within its budget."""
