"""A page on this machine for explaining photos and trying new classes. It needs the extra `app`."""
