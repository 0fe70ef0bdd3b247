"""Setting a destination up step by step, for a front end that cannot wait for an answer."""
