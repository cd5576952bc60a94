"""The life of a run, whatever its job: submitted, queued, carried out, resumed and ended.

Before a run starts
    rehearsal, inputs                   checking the job, and finding what its names stand for
    submission, detached                starting its driver, here or elsewhere
    staging, idempotency, queue         copying its files to S3, recording it once, and waiting
    dispatch                            starting a server's queued runs in their turn

While it runs
    driving                             calling the driver, and recording how that ended
    job, report, tables, checkpoints    what the driver is given
    nearby, local_scratch               a folder on the machine, for a small job on S3
    shuffling                           getting rows from one round of tasks to the next
    progress, journal                   what the user and the store see of it
    children                            the runs that it starts itself

Afterwards
    lifecycle                           cancelling it, and reopening it to be resumed
"""
