"""Word classes, after Bailly, Leblond and Gábor, "Syntax and Geometry of Information" (2023)."""
