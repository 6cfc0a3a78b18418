"""Jobs that map a corpus to vectors or to word weights, shard by shard, in one process or in many."""
