"""The server of `syntope serve`: an HTTP API, and pages that use it.

main, app, settings   starting it; `guards` checks each request, and `errors` answers a bad one
limits, bodies        how large a body may be, how many are at work, and reading one
service               what all routes share: the store, and the queue of jobs
routes                jobs and runs, with `words`, `tagging` and `job_forms`
upload_routes         uploads, the files that a form can suggest, and previews of how they are read
whole_files           the limit on those uploads that the server reads whole
table_routes          tables, exports and queries, which are sent through `downloads`
find_routes           a pattern's `first_matches`, as JSON or a page; each search is a query
queries               watches a query's limits; `query_launcher` starts its `query_process`
labelling/            the routes, questions and retraining behind the labelling page
form_routes           the pages that start work. All templates are in `syntope.pages`
run_list, page_routes the pages of runs, and of SQL
"""
