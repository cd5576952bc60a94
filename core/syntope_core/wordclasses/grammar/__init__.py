"""The syntax that a partition induces (Bailly, Leblond and Gábor, 2023, section 2)."""
