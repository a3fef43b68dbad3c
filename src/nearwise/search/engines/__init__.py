"""Ways to nominate rows. Each subclasses `kernels.batch.Engine`, and `search.planner` chooses one."""
