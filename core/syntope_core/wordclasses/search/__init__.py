"""The search for word classes: an exchange algorithm that moves blocks of words at once."""
