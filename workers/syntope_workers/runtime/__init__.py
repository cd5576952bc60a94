"""Where work runs: in this process or on Ray, as tasks or on a pool of actors.

What a driver uses
    calls, checkpoints, executor      its calls, and what it sends them to
    placement, memory, devices        where they run, and with how much memory or which GPU

Ray
    embedded, cluster, jobs_api       starting it here, joining a cluster, or sending a job to one
    capacity, answers                 waiting for a cluster's CPUs, and for the results of calls
    actors, compiling                 the pool of actors, and telling the driver that one compiles
"""
