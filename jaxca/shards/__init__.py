"""The shard is the unit of work: where finished ones are kept, and who works on which."""
