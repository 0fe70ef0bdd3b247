"""The web page. Its routes only read a request, call a use case of `app`, and show the result."""
