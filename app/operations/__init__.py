"""Starting, watching, tidying and backing up a service."""
