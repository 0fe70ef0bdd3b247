"""The routes, by screen. A route reads a request, calls an action and shows the result."""
