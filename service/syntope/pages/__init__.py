"""The HTML of reports and of the server's site.

A page is a file of `templates/`, with one of `scripts/` for what it does, and `html` fills it in.
`browser`, `class_page` and `previews` gather what the pages show of a run's classes and tables.
"""
