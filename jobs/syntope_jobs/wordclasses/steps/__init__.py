"""The steps that the drivers of the jobs on word classes are made of."""
