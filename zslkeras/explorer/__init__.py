"""The workbench: a page on this machine for sorting photos and teaching a model. It needs the extra `app`."""
