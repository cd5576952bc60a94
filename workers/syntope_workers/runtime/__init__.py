"""Where work runs: in this process or on Ray, as tasks or on a pool of actors.

What a driver uses
    calls, checkpoints, executor      its calls, and what it sends them to
    placement, memory, devices        where they run, and with how much memory or which GPU

Ray
    embedded                          starting it here
    cluster, inspection, jobs_api     joining a cluster, checking its nodes, or sending a job to one
    shipping                          sending syntope's own code along
    capacity, pending                 waiting for a cluster's CPUs, and for the results of calls
    pool, actors                      sharing calls out among actors, and getting those from Ray
    feeding                           calls on CPUs that hand only part of their work to a GPU
"""
