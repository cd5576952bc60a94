"""Reading corpora: from the names that a user gives to words and their counts."""
