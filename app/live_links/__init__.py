"""Links that report while they fly."""
