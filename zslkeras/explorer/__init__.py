"""A page on this machine for explaining photos and trying new classes. It needs the extra `app`."""

from zslkeras.explorer.server import serve

__all__ = ["serve"]
