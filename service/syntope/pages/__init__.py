"""The HTML of reports and of the server's site.

A page is a file of `templates/`, and `html` fills it in. A template that sets `scripts` or `styles`
to a list of names gets those files of `scripts/` and `styles/`, after the ones that every page has.
`browser`, `class_page` and `previews` gather what the pages show of a run's classes and tables.
`tasks` lists what the first page offers, and `wording` turns a message for a terminal into one for
a page.
"""
