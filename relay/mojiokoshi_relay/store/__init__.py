"""What was said and what each destination shows, in SQLite or PostgreSQL."""
