"""Makes each destination show what the store holds, within its rate limits."""
