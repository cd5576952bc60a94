"""Recording a real run, and replaying it on more workers than this machine has.

    recording                    what is recorded
    meter, loading               measuring a process's work, and its loading of code
    store_requests               counting the requests that S3 would get
    recorder, recorded_calls     the hooks in the driver, and those in a worker
    ray_costs                    measuring what Ray takes for each call
    simulator                    the replay

The product knows nothing of this: every hook is a patch that `benchmarks/record.py` applies.
"""
