"""Tables: their dialect and header, the names of their columns, and their rows."""
