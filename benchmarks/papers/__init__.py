"""The two papers' recipes and studies: at reduced size in `__main__`, and in full in `in_full`."""
