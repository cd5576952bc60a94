"""The server of `syntope serve`: an HTTP API, and pages that use it.

main, app, settings    starting it; `guards` checks each request, and `errors` answers a bad one
limits, bodies         how large a body may be, how many are at work, and reading one
responses, downloads   sending a page, and an answer of any size
service                what all routes share: the store, and the queue of jobs
routes                 jobs and runs, with `words` and `tagging`
run_metrics            the runs' figures for /metrics
upload_routes          uploads, the files that a form can suggest, and previews of how they are read
whole_files            the limit on those uploads that the server reads whole
table_routes           tables, exports and queries
find_routes            a pattern's `first_matches`, as JSON or as a page of `concordances`
queries                watches a query or a search; `query_launcher` starts its `query_process`
labelling/             the routes and pages of labellings, and their retraining
form_routes            the pages that start work, with their `job_forms`
run_list, page_routes  the pages of runs, and of SQL

All templates are in `syntope.pages`.
"""
