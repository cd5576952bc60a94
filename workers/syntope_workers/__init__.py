"""Ray: starting it, shard tasks and the actor pool. Workers move data; the core computes."""
