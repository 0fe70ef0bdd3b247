"""Matrix, through the client-server API."""

from mojiokoshi_adapters.matrix.adapter import MatrixAdapter

__all__ = ["MatrixAdapter"]
