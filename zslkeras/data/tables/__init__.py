"""From a file, or rows in memory, to class vectors."""
