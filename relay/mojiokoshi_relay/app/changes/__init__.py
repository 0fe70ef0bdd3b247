"""A person's change, from asking for it until every destination shows it."""
