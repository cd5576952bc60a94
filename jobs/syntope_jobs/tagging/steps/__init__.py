"""The steps that several of the tagging jobs share."""
