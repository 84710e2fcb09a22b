"""Surveys a band with no link in mind: its floor, its emitters, and how free each channel is.

`recordings` and `sweeps` each measure a `Site`. `channels` ranks the channels of a plan in it, and
`change` compares it with an earlier one.
"""
